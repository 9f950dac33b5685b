package commands

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"shardkv/common"
	"shardkv/internal/cli"
	"shardkv/internal/cli/repl"
)

func (c *Client) move(ctx context.Context, args []string) error {
	shards, err := parseRanges(args[1:])
	if err != nil {
		return err
	}
	name, err := findMember(ctx, args[0], c.members)
	if err != nil {
		return err
	}
	err = c.cluster.Move(ctx, name, shards...)
	return c.explainRefusal(ctx, name, err)
}

// splitMove leaves alone the quotes in what query prints, as in ["A0", "B").
func splitMove(text string) ([]string, error) {
	words := repl.Fields(text)
	if len(words) > 1 && isPrintedForm(words[1:]) {
		return words, nil
	}
	return repl.Split(text)
}

func isPrintedForm(words []string) bool {
	return strings.HasPrefix(words[0], "[")
}

// parseRanges reads "A G Y Z", or "[A, G], [Y, Z]".
func parseRanges(words []string) ([]common.Shard, error) {
	if isPrintedForm(words) {
		return common.ParseShards(strings.Join(words, " "))
	}
	if len(words)%2 != 0 {
		return nil, cli.UsageError(fmt.Sprintf("the range from %.40q has no upper bound; give bounds in pairs, as in: move ADDR A G", words[len(words)-1]))
	}
	var shards []common.Shard
	for bounds := range slices.Chunk(words, 2) {
		shard, err := common.NewShard(bounds[0], bounds[1])
		if err != nil {
			return nil, err
		}
		shards = append(shards, shard)
	}
	return shards, nil
}
