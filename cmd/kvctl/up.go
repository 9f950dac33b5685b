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
	"shardkv/internal/ctl/local"
	"shardkv/internal/ctl/sandbox"
	"shardkv/internal/ctl/up"
	"shardkv/internal/durable/storage"
	"shardkv/internal/ext/metrics"
	"shardkv/internal/gateway/router"
)

// An upPrompt is a client's prompt, with the commands of a cluster in this process.
type upPrompt struct {
	client  *commands.Client
	cluster local.Cluster // empty until the cluster has started
}

func runUp(out *console.Console, args []string) error {
	p := &upPrompt{client: commands.NewClient(out)}
	vocabulary := append(p.client.Commands(), sandbox.Commands(&p.cluster, out)...)
	options, err := parseUp(out, p.client, vocabulary, args)
	if err != nil {
		return err
	}
	shell, run := repl.New(out, "client", vocabulary), p.withCluster
	if options.temporary {
		run = p.withTemporaryCluster
	}
	if options.serve {
		return run(cli.ServiceSignals().First, out, options, shell.Serve)
	}
	ctx, stop := cli.ClientSignals()
	defer stop()
	return run(ctx, out, options, shell.Run)
}

// withTemporaryCluster is withCluster in a directory that it removes afterwards.
// So no signal that could be caught may simply end the process.
func (p *upPrompt) withTemporaryCluster(ctx context.Context, out *console.Console, options upOptions, loop func(context.Context) error) (err error) {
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
	err = p.withCluster(ctx, out, options, loop)
	return cmp.Or(err, os.RemoveAll(options.DataDir))
}

// withCluster runs loop while the cluster is up and the client is connected to it.
func (p *upPrompt) withCluster(ctx context.Context, out *console.Console, options upOptions, loop func(context.Context) error) error {
	ctx, options.OnFailure = storage.WithFailure(ctx)
	defer options.OnFailure(nil)
	listener, url, err := options.security.ListenHTTP(options.HTTP)
	if err != nil {
		return err
	}
	defer listener.Close()
	defer options.security.Credentials.Watch(options.Logger)()
	cluster, err := up.Start(ctx, options.Options)
	if err != nil {
		return fmt.Errorf("cannot start the cluster: %w", cmp.Or(storage.Failure(ctx), err))
	}
	defer cluster.Close()
	p.cluster = local.Cluster{Controller: strings.Split(cluster.Controller(), ","), Network: options.clientNetwork, Members: cluster.Members()}
	if err := p.client.Dial(ctx, commands.Cluster{Controller: cluster.Controller(), Network: options.clientNetwork}); err != nil {
		return cmp.Or(storage.Failure(ctx), err)
	}
	defer p.client.Close()

	options.router.Client, options.router.Credentials = p.client.Library(), options.security.Credentials
	front, err := router.Start(options.router) // with no address, it does nothing
	if err != nil {
		return err
	}
	defer front.Close()

	defer metrics.Serve(listener, cluster.Dashboard(), options.Logger)()

	printAddresses(out, cluster, front)
	out.Line("Dashboard on: " + url)
	if repl.Interactive() {
		printHints(out, cluster.Members()[0].Name, front)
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

func printHints(out *console.Console, server string, front *router.Router) {
	out.Line("Try: put greeting hello, get greeting, query, help, exit")
	out.Line(fmt.Sprintf("Look inside: draw, print store %s, kill %[1]s, restart %[1]s", server))
	if front.Addr() != "" {
		out.Line("Or in another terminal: curl -i -X PUT -d hello http://" + front.Addr() + "/v1/keys/greeting")
	}
}
