// Client reads and writes a cluster's keys, and moves its shards.
package main

import (
	"cmp"

	"shardkv/internal/cli"
	"shardkv/internal/cli/commands"
	"shardkv/internal/cli/console"
	"shardkv/internal/cli/repl"
)

func main() {
	cli.Main(run)
}

func run(out *console.Console, args []string) error {
	client := commands.NewClient(out)
	flags := cli.NewFlags("client", "[FLAGS] CONTROLLER [COMMAND...]")
	flags.About = about + client.Commands().Help()
	flags.SetInterspersed(false) // in "put n -5", -5 is a value
	client.AddFlags(flags)
	var ext extensions
	ext.addFlags(flags)
	if err := flags.Parse(out, args); err != nil {
		return err
	}
	cluster, command, err := ext.parseOperands(flags)
	if err != nil {
		return err
	}
	shell := repl.New(out, "client", client.Commands())
	if err := shell.Check(command); err != nil {
		return err
	}
	cluster.Network, err = ext.network()
	if err != nil {
		return err
	}

	ctx, stop := cli.ClientSignals()
	defer stop()
	if err := client.Dial(ctx, cluster); err != nil {
		return err
	}
	defer client.Close()
	if len(command) > 0 {
		return cmp.Or(shell.Exec(ctx, command), shell.End())
	}
	if repl.Interactive() {
		out.Line(ext.banner(cluster))
	}
	return shell.Run(ctx)
}

// parseController reads the operands CONTROLLER [COMMAND...].
func parseController(flags *cli.Flags) (cluster commands.Cluster, command []string, err error) {
	cluster.Controller, err = flags.Controller(0)
	if err != nil {
		return cluster, nil, err
	}
	return cluster, flags.Args()[1:], nil
}

func controllerBanner(cluster commands.Cluster) string {
	return "Connected to shardcontroller at " + cluster.Controller
}
