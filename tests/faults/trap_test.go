package faults

import (
	"sync"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"shardkv/internal/protocol"
	"shardkv/internal/sim/simnet"
)

// A trap catches the first packet that matches, so that a test can act at an
// exact step of the protocol.
type trap struct {
	world   *world
	caught  chan struct{}
	release func()
}

// trap sets a trap, in place of any other rule. The packet is held until
// release, and then meets fate.
func (w *world) trap(matches func(simnet.Packet) bool, fate simnet.Fate) *trap {
	gate := make(chan struct{})
	t := &trap{world: w, caught: make(chan struct{})}
	t.release = sync.OnceFunc(func() { close(gate); synctest.Wait() })
	fate.Hold = gate
	sprung := false
	w.net.SetRule(func(packet simnet.Packet) simnet.Fate {
		if sprung || !matches(packet) {
			return simnet.Fate{}
		}
		sprung = true
		close(t.caught)
		return fate
	})
	return t
}

func (t *trap) await() {
	t.world.t.Helper()
	select {
	case <-t.caught:
		synctest.Wait()
	case <-time.After(time.Minute):
		require.Fail(t.world.t, "the packet never came")
	}
}

var (
	held = simnet.Fate{}
	lost = simnet.Fate{Lose: true}
	// The sender of a late packet sees its connection break, and tries again.
	late = simnet.Fate{Cut: true}
)

func request[M protocol.Message](packet simnet.Packet) bool {
	_, matches := packet.Request.(M)
	return matches && packet.Reply == nil
}

func replyTo[M protocol.Message](packet simnet.Packet) bool {
	_, matches := packet.Request.(M)
	return matches && packet.Reply != nil
}

func chunkNumber(n uint64) func(simnet.Packet) bool {
	return func(packet simnet.Packet) bool {
		return request[*protocol.Chunk](packet) && packet.Request.(*protocol.Chunk).Tally.Chunks == n
	}
}

func lastChunk(packet simnet.Packet) bool {
	return request[*protocol.Chunk](packet) && packet.Request.(*protocol.Chunk).Last
}

// inBackground starts call, lets it get as far as it can, and returns a
// function that waits for its error.
func inBackground(call func() error) (wait func() error) {
	done := make(chan error, 1)
	go func() { done <- call() }()
	synctest.Wait()
	return func() error { return <-done }
}
