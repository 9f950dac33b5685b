package main

// This file adds the extensions to the program. "make core" replaces it with one
// that adds none, so no other core file may name an extension.

import (
	"shardkv/internal/cli"
	"shardkv/net"
)

// extensions holds what the extensions' flags ask for.
type extensions struct {
	security *cli.Security
}

func (e *extensions) addFlags(flags *cli.Flags) {
	e.security = flags.Security()
}

// network returns the network on which to dial.
func (e *extensions) network() (net.Network, error) {
	return e.security.ClientNetwork()
}
