// Simple_client reads and writes the keys of one server.
package main

import (
	"shardkv/internal/cli"
	"shardkv/internal/cli/commands"
	"shardkv/internal/cli/console"
	"shardkv/internal/cli/repl"
)

const about = `
Read and write the keys of one server, with no controller. SERVER is a PORT or
a HOST:PORT. Without a COMMAND, commands are read from stdin.

Commands:
`

func main() {
	cli.Main(run)
}

func run(out *console.Console, args []string) error {
	client := commands.NewClient(out)
	flags := cli.NewFlags("simple_client", "[FLAGS] SERVER [COMMAND...]")
	flags.About = about + client.SimpleCommands().Help()
	flags.SetInterspersed(false) // in "put n -5", -5 is a value
	client.AddFlags(flags)
	var ext extensions
	ext.addFlags(flags)
	if err := flags.Parse(out, args); err != nil {
		return err
	}
	server, err := flags.Address(0, "SERVER")
	if err != nil {
		return err
	}
	command := flags.Args()[1:]
	shell := repl.New(out, "simple_client", client.SimpleCommands())
	if err := shell.Check(command); err != nil {
		return err
	}
	network, err := ext.network()
	if err != nil {
		return err
	}

	ctx, stop := cli.ClientSignals()
	defer stop()
	if err := client.DialServer(ctx, network, server); err != nil {
		return err
	}
	defer client.Close()
	if len(command) > 0 {
		return shell.Exec(ctx, command)
	}
	return shell.Run(ctx)
}
