package main

// This file adds the extensions to the program. "make core" replaces it with one
// that adds none, so no other core file may name an extension.

import (
	"strings"

	"shardkv/internal/cli"
	"shardkv/internal/cli/commands"
	"shardkv/net"
)

const about = `
Read and write a cluster's keys, and move its shards. CONTROLLER is a PORT, a
HOST:PORT, or a comma-separated list of them; leave it out with --ring. Without
a COMMAND, commands are read from stdin.

Commands:
`

// extensions holds what the extensions' flags ask for.
type extensions struct {
	ring     string
	security *cli.Security
}

func (e *extensions) addFlags(flags *cli.Flags) {
	flags.Ring(&e.ring)
	e.security = flags.Security()
}

// parseOperands returns the cluster to use, and the command to run, if any.
func (e *extensions) parseOperands(flags *cli.Flags) (cluster commands.Cluster, command []string, err error) {
	if e.ring == "" {
		return parseController(flags)
	}
	if looksLikeAddress(flags.Arg(0)) {
		return cluster, nil, flags.Misuse("give --ring or a CONTROLLER, not both")
	}
	return commands.Cluster{Ring: e.ring}, flags.Args(), nil
}

// looksLikeAddress tells a PORT or a HOST:PORT from the name of a command.
func looksLikeAddress(word string) bool {
	startsWithDigit := strings.IndexAny(word, "0123456789") == 0
	return startsWithDigit || strings.Contains(word, ":")
}

// network returns the network on which to dial.
func (e *extensions) network() (net.Network, error) {
	return e.security.ClientNetwork()
}

// banner returns the line that greets a person at the prompt.
func (e *extensions) banner(cluster commands.Cluster) string {
	if e.ring != "" {
		return "Using the ring in " + e.ring
	}
	return controllerBanner(cluster)
}
