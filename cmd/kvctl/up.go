package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"shardkv/internal/cli"
	"shardkv/internal/cli/commands"
	"shardkv/internal/cli/console"
	"shardkv/internal/cli/repl"
	"shardkv/internal/ctl/up"
	"shardkv/internal/durable/storage"
	"shardkv/internal/ext/metrics"
	"shardkv/internal/gateway/router"
)

func runUp(out *console.Console, args []string) error {
	client := commands.NewClient(out)
	options, err := parseUp(out, client, args)
	if err != nil {
		return err
	}
	shell, run := repl.New(out, "client", client.Commands()), withCluster
	if options.temporary {
		run = withTemporaryCluster
	}
	if options.serve {
		return run(cli.ServiceSignals().First, out, options, client, shell.Serve)
	}
	ctx, stop := cli.ClientSignals()
	defer stop()
	return run(ctx, out, options, client, shell.Run)
}

// withTemporaryCluster is withCluster in a directory that it removes afterwards.
// So no signal that could be caught may simply end the process.
func withTemporaryCluster(ctx context.Context, out *console.Console, options upOptions, client *commands.Client, loop func(context.Context) error) (err error) {
	signal.Ignore(syscall.SIGPIPE)
	interruptible, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	if !repl.Interactive() { // at a prompt, Ctrl-C ends only a command
		ctx = interruptible
	}

	if options.DataDir, err = os.MkdirTemp("", "shardkv-"); err != nil {
		return err
	}
	out.Note(fmt.Sprintf("keeping the data in %s, which is removed at the end; to keep it, give --data-dir", options.DataDir))
	err = withCluster(ctx, out, options, client, loop)
	return cmp.Or(err, os.RemoveAll(options.DataDir))
}

// withCluster runs loop while the cluster is up and client is connected to it.
func withCluster(ctx context.Context, out *console.Console, options upOptions, client *commands.Client, loop func(context.Context) error) error {
	ctx, options.OnFailure = storage.WithFailure(ctx)
	defer options.OnFailure(nil)
	listener, url, err := options.security.ListenHTTP(options.HTTP)
	if err != nil {
		return err
	}
	defer listener.Close()
	cluster, err := up.Start(ctx, options.Options)
	if err != nil {
		return fmt.Errorf("cannot start the cluster: %w", cmp.Or(storage.Failure(ctx), err))
	}
	defer cluster.Close()
	if err := client.Dial(ctx, commands.Cluster{Controller: cluster.Controller(), Network: options.clientNetwork}); err != nil {
		return cmp.Or(storage.Failure(ctx), err)
	}
	defer client.Close()

	options.router.Client = client.Library()
	front, err := router.Start(options.router) // with no address, it does nothing
	if err != nil {
		return err
	}
	defer front.Close()

	defer metrics.Serve(listener, cluster.Dashboard(), options.Logger)()

	printAddresses(out, cluster, front)
	out.Line("Dashboard on: " + url)
	if repl.Interactive() {
		printHints(out, front)
	}
	err = loop(ctx)
	return cmp.Or(storage.Failure(ctx), err)
}

func printAddresses(out *console.Console, cluster *up.Cluster, front *router.Router) {
	out.Line("Shardcontroller on: " + cluster.Controller())
	for _, server := range cluster.Servers() {
		line := "Server on: " + strings.Join(server.Members, ",")
		if server.Name != "" {
			line += " (" + server.Name + ")"
		}
		out.Line(line)
	}
	if front.Addr() != "" {
		out.Line("Router on: " + front.Addr())
	}
	if front.RespAddr() != "" {
		out.Line("Redis protocol on: " + front.RespAddr())
	}
}

func printHints(out *console.Console, front *router.Router) {
	out.Line("Try: put greeting hello, get greeting, query, help, exit")
	if front.Addr() != "" {
		out.Line("Or in another terminal: curl -i -X PUT -d hello http://" + front.Addr() + "/v1/keys/greeting")
	}
}
