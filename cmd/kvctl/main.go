// Kvctl gathers the tools around a cluster. Each subcommand has a file.
package main

import (
	"fmt"

	"shardkv/internal/cli"
	"shardkv/internal/cli/console"
)

var subcommands = []struct {
	name, summary string
	run           func(out *console.Console, args []string) error
}{
	{"up", "start a whole cluster in this process, with a client's prompt", runUp},
	{"lesson", "learn sharding from short experiments", giveLesson},
	{"import", "write the rows of a JSON Lines, CSV or TSV file as keys", importKeys},
	{"export", "print keys and values as JSON Lines", exportKeys},
	{"backup", "write one file with every key, as of one instant", backUp},
	{"restore", "load a backup into an empty cluster", restore},
	{"bench", "measure throughput and latency", bench},
	{"certs", "make the certificates for --certs-dir", certs},
	{"load", "write keys, and record the acknowledged ones in a file", load},
	{"verify", "check that every recorded write is still there", verify},
	{"probe", "keep writing, and measure refusals and the longest pause", probe},
	{"rescue", "copy the keys of servers that have lost their controller or their majority", rescueKeys},
}

func main() {
	cli.Main(run)
}

func run(out *console.Console, args []string) error {
	flags := cli.NewFlags("kvctl", "COMMAND [FLAGS]")
	flags.About = about()
	flags.SetInterspersed(false) // later flags are the subcommand's
	if err := flags.Parse(out, args); err != nil {
		return err
	}
	if flags.NArg() == 0 {
		return flags.Misuse("COMMAND is missing")
	}
	for _, subcommand := range subcommands {
		if subcommand.name == flags.Arg(0) {
			return subcommand.run(out, flags.Args()[1:])
		}
	}
	return flags.Misuse(fmt.Sprintf("unknown command %q", flags.Arg(0)))
}

func about() string {
	text := "Tools for a cluster. Each command has its own --help.\n\nCommands:\n"
	for _, subcommand := range subcommands {
		text += fmt.Sprintf("  %-8s %s\n", subcommand.name, subcommand.summary)
	}
	return text
}
