// Proof measures what balancing gains. It puts the same loads on static ranges,
// a hash ring and a dynamic controller, prints a table and draws a plot.
// docs/contribute/benchmarks.md gives the method.
package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"shardkv/internal/cli"
	"shardkv/internal/cli/console"
)

const about = `
Compare static ranges, a hash ring and a dynamic controller under the same loads,
on 8 servers of a fixed rate. It takes about 2 minutes, and needs an idle machine.
The exit status is 1 if the dynamic controller misses a target.`

func main() {
	cli.Main(prove)
}

func prove(out *console.Console, args []string) error {
	flags := cli.NewFlags("proof", "[FLAGS]")
	flags.About = about
	plotFile := flags.String("plot", "balancing.svg", "draw the plot in this SVG `FILE`")
	seed := flags.Uint64("seed", 1, "choose the popular keys by this number")
	verbose := flags.Verbose()
	if err := flags.Parse(out, args); err != nil {
		return err
	}
	if err := flags.AtMost(0); err != nil {
		return err
	}
	if dir, err := os.Stat(filepath.Dir(*plotFile)); err != nil || !dir.IsDir() || filepath.Ext(*plotFile) != ".svg" {
		return flags.Misuse("--plot must name a .svg file in a directory that exists")
	}

	ctx, stop := cli.ClientSignals()
	defer stop()
	out.Note("measuring, for about 2 minutes")
	runs, err := measureAll(ctx, *seed)
	if err != nil {
		return err
	}
	if *verbose {
		out.Lines(details(runs))
	}
	out.Lines(table(runs))
	if err := cmp.Or(out.Flush(), drawPlot(runs, *plotFile)); err != nil {
		return err
	}
	if missed := misses(runs); len(missed) > 0 {
		return fmt.Errorf("%s; if the machine was idle, see the balancer's decisions with --verbose", strings.Join(missed, "; "))
	}
	return nil
}
