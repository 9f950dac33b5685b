// Server stores keys, alone or as a member of a cluster.
package main

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"shardkv/internal/cli"
	"shardkv/internal/cli/commands"
	"shardkv/internal/cli/console"
	"shardkv/internal/cli/repl"
	"shardkv/server"
)

// firstUserPort tells "server 13101 8" from "server 13101 13100".
const firstUserPort = 1024

func main() {
	cli.Main(run)
}

// A program is one run of the server program.
type program struct {
	out     *console.Console
	options server.Options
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

// serve runs the server and its prompt, until ctx ends or the user exits.
func (p *program) serve(ctx context.Context) error {
	s, err := server.Start(ctx, p.options)
	if err != nil {
		if ctx.Err() != nil {
			return nil // It was stopped before it served, so it has no keys to hand over.
		}
		return err
	}
	p.out.Line("Listening on address " + s.Addr())
	if p.options.Controller != "" {
		p.out.Line("Shardcontroller on: " + p.options.Controller)
	}
	p.ext.announce(p.out)

	shell := repl.New(p.out, "server", commands.Server(p.out, s, p.options))
	promptErr := shell.Serve(ctx)
	if p.ext.failed(ctx) {
		return s.Close()
	}
	if repl.Interactive() {
		// At a terminal the first Ctrl-C arrived as a key and not as a signal.
		// Counting it makes the next Ctrl-C the second request.
		p.stop.CountFirst()
	}
	err = s.Shutdown(p.stop.Second)
	return cmp.Or(err, promptErr)
}

func (p *program) parseArguments(args []string) error {
	flags := cli.NewFlags("server", "[FLAGS] PORT [CONTROLLER] [N_WORKERS]")
	flags.About = about
	flags.Advertise(&p.options.Advertise)
	flags.PositiveDuration(&p.options.Poll, "poll", "the `TIME` between polls of the controller (default 250ms)")
	p.ext.addFlags(flags, &p.options)
	flags.LogFormat(p.out)
	verbose := flags.Verbose()
	if err := flags.Parse(p.out, args); err != nil {
		return err
	}
	p.options.Logger = p.out.Logger(*verbose)
	if err := parseOperands(flags, &p.options); err != nil {
		return err
	}
	return p.ext.configure(flags, &p.options)
}

// parseOperands reads PORT [CONTROLLER] [N_WORKERS].
func parseOperands(flags *cli.Flags, options *server.Options) (err error) {
	options.Listen, err = flags.Address(0, "PORT")
	if err != nil {
		return err
	}
	next := 1
	if next < flags.NArg() && !isWorkerCount(flags.Arg(next)) {
		options.Controller, err = flags.Controller(next)
		if err != nil {
			return err
		}
		next++
	}
	if next < flags.NArg() {
		options.Workers, err = strconv.Atoi(flags.Arg(next))
		if err != nil || options.Workers < 1 {
			return flags.Misuse(fmt.Sprintf("N_WORKERS must be a number above zero, not %q", flags.Arg(next)))
		}
		next++
	}
	return flags.AtMost(next)
}

func isWorkerCount(word string) bool {
	number, err := strconv.Atoi(word)
	return err == nil && number < firstUserPort
}
