package net

// The whole product has shortcuts here that make a lone caller faster. The core
// does without them.

import (
	"context"
	"net"
)

type shortcuts struct{}

func tune(conn net.Conn) net.Conn { return conn }

func (*Conn) prepareShortcuts() {}

func (*Conn) restReader() error { return nil }

func (c *Conn) sendAlone(_ context.Context, f frame) bool { return c.writeDirectly(f) }
