package net

import (
	"log/slog"

	"shardkv/internal/security/mtls"
)

// MutualTLS returns the Network of a cluster that runs with --certs-dir, from
// the files that kvctl certs made. It shows the node's certificate if dir has
// that, and otherwise the client's, with which it can dial but not listen.
func MutualTLS(dir string) (Network, error) {
	id, err := mtls.Load(dir, mtls.Node, mtls.Client)
	if err != nil {
		return nil, err
	}
	return id.Network(slog.New(slog.DiscardHandler)), nil
}
