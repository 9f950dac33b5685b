package main

// This file is where extensions would be added to the program. The core has none.

import (
	"shardkv/internal/cli"
	"shardkv/net"
)

type extensions struct{}

func (*extensions) addFlags(*cli.Flags) {}

func (*extensions) network() (net.Network, error) { return net.TCP{}, nil }
