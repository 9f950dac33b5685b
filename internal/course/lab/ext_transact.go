package lab

import (
	"context"

	"shardkv/internal/sim/trace"
)

func init() {
	transact := func(ctx context.Context, c trace.Caller, args []string) (string, error) {
		keys, values, err := pairsOf(args)
		if err != nil {
			return "", err
		}
		return "", c.PutTogether(ctx, keys, values)
	}
	commands = append(commands, command{name: "transact", args: pairsUsage, count: 2, takesMore: true, run: transact})
}
