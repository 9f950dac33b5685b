package server

import (
	"iter"

	"shardkv/internal/protocol"
	"shardkv/internal/replica"
	"shardkv/internal/trigger"
)

// servable is a machine, or a cache around one.
type servable interface {
	replica.Machine
	read(*protocol.Read) (protocol.Message, error)
}

// A machine is the state as the log sees it. Workers are taken here, around the
// state itself, so none is held while a request waits for a thaw or for the log.
type machine struct {
	*state
	workers   chan struct{}
	adoptions *trigger.Signal
}

func (m machine) Apply(command protocol.Message) (protocol.Message, error) {
	switch command.(type) {
	case *protocol.Write:
		m.workers <- struct{}{}
		defer func() { <-m.workers }()
	case *protocol.Assignment:
		defer m.adoptions.Notify()
	}
	return m.state.Apply(command)
}

func (m machine) Restore(records iter.Seq2[protocol.Message, error]) error {
	defer m.adoptions.Notify()
	return m.state.Restore(records)
}

func (m machine) read(r *protocol.Read) (protocol.Message, error) {
	m.workers <- struct{}{}
	defer func() { <-m.workers }()
	return m.state.read(r)
}
