// Client reads and writes a cluster's keys, and moves its shards.
package main

import (
	"strings"

	"shardkv/internal/cli"
	"shardkv/internal/cli/commands"
	"shardkv/internal/cli/console"
	"shardkv/internal/cli/repl"
)

const about = `
Read and write a cluster's keys, and move its shards. CONTROLLER is a PORT, a
HOST:PORT, or a comma-separated list of them; leave it out with --ring. Without
a COMMAND, commands are read from stdin.

Commands:
`

func main() {
	cli.Main(run)
}

func run(out *console.Console, args []string) error {
	client := commands.NewClient(out)
	flags := cli.NewFlags("client", "[FLAGS] CONTROLLER [COMMAND...]")
	flags.About = about + client.Commands().Help()
	flags.SetInterspersed(false) // in "put n -5", -5 is a value
	client.AddFlags(flags)
	var cluster commands.Cluster
	flags.Ring(&cluster.Ring)
	security := flags.Security()
	if err := flags.Parse(out, args); err != nil {
		return err
	}
	command, err := parseOperands(flags, &cluster)
	if err != nil {
		return err
	}
	shell := repl.New(out, "client", client.Commands())
	if err := shell.Check(command); err != nil {
		return err
	}
	if cluster.Network, err = security.ClientNetwork(); err != nil {
		return err
	}

	ctx, stop := cli.ClientSignals()
	defer stop()
	if err := client.Dial(ctx, cluster); err != nil {
		return err
	}
	defer client.Close()
	if len(command) > 0 {
		return shell.Exec(ctx, command)
	}
	if repl.Interactive() {
		out.Line(banner(cluster))
	}
	return shell.Run(ctx)
}

func parseOperands(flags *cli.Flags, cluster *commands.Cluster) (command []string, err error) {
	if cluster.Ring != "" {
		if strings.Contains(flags.Arg(0), ":") || strings.IndexAny(flags.Arg(0), "0123456789") == 0 {
			return nil, flags.Misuse("give --ring or a CONTROLLER, not both")
		}
		return flags.Args(), nil
	}
	if cluster.Controller, err = flags.Controller(0); err != nil {
		return nil, err
	}
	return flags.Args()[1:], nil
}

func banner(cluster commands.Cluster) string {
	if cluster.Ring != "" {
		return "Using the ring in " + cluster.Ring
	}
	return "Connected to shardcontroller at " + cluster.Controller
}
