// Router serves a cluster's keys over HTTP and the Redis protocol.
package main

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"shardkv/client"
	"shardkv/internal/cli"
	"shardkv/internal/cli/console"
	"shardkv/internal/cli/heap"
	"shardkv/internal/gateway/router"
	"shardkv/internal/rpc"
)

const drainTimeout = 30 * time.Second

func main() {
	heap.Pace(heap.LeastGrowth)
	cli.Main(run)
}

func run(out *console.Console, args []string) error {
	options, err := parseOptions(out, args)
	if err != nil {
		return err
	}
	defer options.Credentials.Watch(options.Logger)()
	stop := cli.ServiceSignals()
	if options.Client, err = dial(stop.First, options); err != nil {
		if stop.First.Err() != nil {
			return nil // stopped before it served
		}
		return err
	}
	defer options.Client.Close()
	r, err := router.Start(options.Options)
	if err != nil {
		return err
	}
	defer r.Close()

	out.Line("Listening on address " + r.Addr())
	if r.RespAddr() != "" {
		out.Line("Redis protocol on address " + r.RespAddr())
	}
	if err := out.Flush(); err != nil {
		return err
	}
	<-stop.First.Done()
	return drain(stop.Second, r, options.Logger)
}

// dial waits for a controller that is not up yet.
func dial(ctx context.Context, options options) (*client.ShardKvClient, error) {
	if options.ring != "" {
		return client.DialRing(ctx, options.ring, client.WithNetwork(options.network))
	}
	var kv *client.ShardKvClient
	isFinal := func(err error) bool { return !errors.Is(err, client.ErrUnavailable) || rpc.IsUntrusted(err) }
	told := false
	err := rpc.Retry(ctx, isFinal, func() (err error) {
		kv, err = client.Dial(ctx, options.controller, client.WithNetwork(options.network))
		if !isFinal(err) && !told && ctx.Err() == nil {
			told = true
			options.Logger.Info("waiting for the controller at "+options.controller+", which does not answer", "event", "controller-unreachable")
		}
		return err
	})
	if !isFinal(err) {
		return nil, ctx.Err()
	}
	return kv, err
}

func drain(ctx context.Context, r *router.Router, logger *slog.Logger) error {
	logger.Info("answering the requests under way, then stopping; a second signal stops at once", "event", "draining")
	ctx, cancel := context.WithTimeout(ctx, drainTimeout)
	defer cancel()
	if err := r.Shutdown(ctx); err != nil {
		return errors.New("stopped with requests under way; their writes may have been applied, so look before you repeat them")
	}
	return nil
}
