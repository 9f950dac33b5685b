package bulk

import (
	"context"
	"fmt"

	"shardkv/client"
	"shardkv/internal/cli/console"
	"shardkv/internal/ctl/datafile"
)

// Export prints the keys that start with prefix, and their values, as JSON Lines.
func Export(ctx context.Context, cluster *client.ShardKvClient, prefix string, out *console.Console) error {
	var encoder datafile.Encoder
	request, printed := client.PageRequest{Range: client.Range{Prefix: prefix}}, 0
	for {
		page, err := cluster.ScanPage(ctx, request)
		for _, entry := range page.Entries {
			out.Line(encoder.LineUntil(entry.Key, entry.Value, page.Expires[entry.Key]))
		}
		if err := out.Flush(); err != nil {
			return fmt.Errorf("%w; make sure that the output can take it all, and export again", err)
		}
		printed += len(page.Entries)
		if err == nil && page.Next == "" {
			return nil
		}
		if ctx.Err() != nil {
			err = errInterrupted
		}
		if err != nil {
			return fmt.Errorf("%w (%s printed)", err, count(printed, "key"))
		}
		request.Cursor = page.Next
	}
}
