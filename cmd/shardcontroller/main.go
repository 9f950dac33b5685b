// Shardcontroller decides which server owns which keys.
package main

import (
	"cmp"
	"context"

	"shardkv/internal/cli"
	"shardkv/internal/cli/commands"
	"shardkv/internal/cli/console"
	"shardkv/internal/cli/repl"
	"shardkv/shardcontroller"
)

func main() {
	cli.Main(run)
}

// A program is one run of the shardcontroller program.
type program struct {
	out     *console.Console
	options shardcontroller.Options
	ext     extensions
	stop    cli.StopRequests
}

func run(out *console.Console, args []string) error {
	p := &program{out: out}
	if err := p.parseArguments(args); err != nil {
		return err
	}
	p.stop = cli.ServiceSignals()
	return p.ext.run(p.stop.First, &p.options, p.serve)
}

// serve runs the controller and its prompt, until ctx ends or the user exits.
func (p *program) serve(ctx context.Context) error {
	controller, err := shardcontroller.Start(p.options)
	if err != nil {
		return err
	}
	p.out.Line("Listening on address " + controller.Addr())
	p.ext.announce(p.out)

	addr := p.ext.addressToAsk(controller)
	shell := repl.New(p.out, "shardcontroller", commands.Controller(p.out, p.options.Network, addr))
	promptErr := shell.Serve(ctx)
	if p.ext.failed(ctx) {
		return controller.Close()
	}
	err = controller.Shutdown(p.stop.Second)
	return cmp.Or(err, promptErr)
}

func (p *program) parseArguments(args []string) (err error) {
	flags := cli.NewFlags("shardcontroller", "[FLAGS] PORT")
	flags.About = about
	flags.Advertise(&p.options.Advertise)
	p.ext.addFlags(flags, &p.options)
	flags.LogFormat(p.out)
	verbose := flags.Verbose()
	if err := flags.Parse(p.out, args); err != nil {
		return err
	}
	p.options.Logger = p.out.Logger(*verbose)
	p.options.Listen, err = flags.Address(0, "PORT")
	if err != nil {
		return err
	}
	if err := flags.AtMost(1); err != nil {
		return err
	}
	return p.ext.configure(flags, &p.options)
}
