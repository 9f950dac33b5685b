package net

// This file is where TLS would be added. The core has none, so its hooks do nothing.

import (
	"context"
	"log/slog"
	"net"
)

func checkForTLS([]byte) error { return nil }

func withPeer(ctx context.Context, _ net.Conn) context.Context { return ctx }

type distrustLog struct{}

func (*distrustLog) report(*slog.Logger, string, error) bool { return false }
