package local

import (
	"context"

	"shardkv/server"
)

// A Member is a lone server, or one member of a group. It is for one goroutine at a time.
type Member struct {
	// Name is what a person calls it.
	Name string
	// Options are used for every start. The first start fills in the port that it got.
	Options server.Options

	running *server.Server
}

// Start starts a member that is not running, at the address that it had before.
func (m *Member) Start(ctx context.Context) (err error) {
	m.running, err = server.Start(ctx, m.Options)
	if err == nil {
		m.Options.Listen = m.running.Addr()
	}
	return err
}

// Running returns the server, or nil while the member is dead.
func (m *Member) Running() *server.Server { return m.running }

// Close stops the member as a crash would. It does nothing to a dead member.
func (m *Member) Close() error {
	running := m.running
	if running == nil {
		return nil
	}
	m.running = nil
	return running.Close()
}

// Addr returns the address that others dial.
func (m *Member) Addr() string { return m.Options.Listen }

// Server returns what the controller calls the server that this is a member of.
func (m *Member) Server() string {
	if m.Options.Group != "" {
		return m.Options.Group
	}
	return m.Addr()
}
