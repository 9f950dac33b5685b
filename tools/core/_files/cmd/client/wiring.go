package main

// This file is where extensions would be added to the program. The core has none.

import (
	"shardkv/internal/cli"
	"shardkv/internal/cli/commands"
	"shardkv/net"
)

const about = `
Read and write a cluster's keys, and move its shards. CONTROLLER is a PORT or a
HOST:PORT. Without a COMMAND, commands are read from stdin.

Commands:
`

type extensions struct{}

func (*extensions) addFlags(*cli.Flags) {}

func (*extensions) parseOperands(flags *cli.Flags) (cluster commands.Cluster, command []string, err error) {
	return parseController(flags)
}

func (*extensions) network() (net.Network, error) { return net.TCP{}, nil }

func (*extensions) banner(cluster commands.Cluster) string { return controllerBanner(cluster) }
