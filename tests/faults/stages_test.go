package faults

// The files called stage*_test.go grade the assignment. They check only what a client
// can see, so any correct protocol passes them. Each failure tells what went wrong,
// because the student has not read the test. This file has the steps that they share.

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/internal/protocol"
	"shardkv/internal/sim/simnet"
	"shardkv/tests/harness/hang"
)

// The grader stops a test that uses too much memory, and wants to know where it was.
func init() { hang.DumpOnQuit() }

// absent is what describeValue says of a key that is not there.
const absent = "not found"

// describeValue returns what a Get finds, in words.
func (w *world) describeValue(key string) string {
	value, err := w.admin.Get(w.t.Context(), key)
	switch {
	case errors.Is(err, client.ErrNotFound):
		return absent
	case err != nil:
		return "error: " + err.Error()
	}
	return value
}

// expectValue fails with the story unless key has the wanted value, or is absent as wanted.
func (w *world) expectValue(key, want, story string) {
	w.t.Helper()
	if got := w.describeValue(key); got != want {
		require.Fail(w.t, fmt.Sprintf("%s. Get %s gives %.100q, and should give %.20q.", story, key, strings.TrimSpace(got), want))
	}
}

// expectSuccess fails with the story, and with where the student's code is, if err is not nil.
func (w *world) expectSuccess(err error, story string) {
	w.t.Helper()
	if err == nil {
		return
	}
	message := fmt.Sprintf("%s (%v).", story, err)
	if lines := hang.StudentsLines(); lines != "" {
		message += " Now " + lines
	}
	require.Fail(w.t, message)
}

// expectMovesToEnd waits until every range is at its owner.
func (w *world) expectMovesToEnd(limit time.Duration, story string) {
	w.t.Helper()
	if w.admin.Wait(w.within(limit)) == nil {
		return
	}
	status := w.status()
	for _, line := range status.Servers {
		if line.State == "down" {
			story = line.Name + " has stopped polling, which it does for as long as ProcessConfig runs"
		}
	}
	w.expectSuccess(fmt.Errorf("after %v, open moves: %d", limit, len(status.Moves)), story)
}

// transfer moves shards, and waits until their keys have followed.
func (w *world) transfer(host, shards string) {
	w.t.Helper()
	w.move(host, shards)
	w.expectMovesToEnd(time.Minute, fmt.Sprintf("%s was given to %s, but its keys never got there", shards, host))
}

// reach waits until a channel says that the move has come to a step.
func (w *world) reach(step <-chan struct{}, what string) {
	w.t.Helper()
	select {
	case <-step:
		synctest.Wait()
	case <-time.After(time.Minute):
		w.expectSuccess(errors.New("waited a minute"), "a range has a new owner, but its holder never sent "+what)
	}
}

// A latch is a channel that any number of goroutines may close.
type latch struct {
	done  chan struct{}
	close func()
}

func newLatch() latch {
	done := make(chan struct{})
	return latch{done, sync.OnceFunc(func() { close(done) })}
}

// open closes the channel, and lets everything happen that was waiting for it.
func (l latch) open() {
	l.close()
	synctest.Wait()
}

func (l latch) isOpen() bool {
	select {
	case <-l.done:
		return true
	default:
		return false
	}
}

// chunkIn returns the chunk that a packet carries, or nil.
func chunkIn(packet simnet.Packet) *protocol.Chunk {
	if !request[*protocol.Chunk](packet) {
		return nil
	}
	return packet.Request.(*protocol.Chunk)
}

func chunkWithRows(packet simnet.Packet) bool {
	chunk := chunkIn(packet)
	return chunk != nil && len(chunk.Rows) > 0
}

// leaveUnanswered starts a write of the host "caller". It reaches each of the given
// servers once, and no other. It gets no reply until resume, which returns its error.
func (w *world) leaveUnanswered(write func() error, servers ...string) (resume func() error) {
	servers = slices.Clone(servers)
	w.net.SetRule(func(packet simnet.Packet) simnet.Fate {
		if request[*protocol.Write](packet) && packet.From == "caller" {
			first := slices.Contains(servers, packet.To)
			servers = slices.DeleteFunc(servers, func(host string) bool { return host == packet.To })
			return simnet.Fate{Lose: !first}
		}
		return simnet.Fate{Lose: replyTo[*protocol.Write](packet) && packet.To == "caller"}
	})
	written := inBackground(write)
	return func() error {
		w.net.SetRule(nil)
		return written()
	}
}

// moveWithAWriteAtEveryStep gives b every key, and returns once the Commit has been sent.
// After each message of the move it writes key0, key1 and so on, closely enough to fill
// every gap between the sender's steps. It returns, in words, when each write ended.
func (w *world) moveWithAWriteAtEveryStep(otherwise simnet.Rule, write func(key string)) (moments []string) {
	w.t.Helper()
	var latest atomic.Value
	stepped, committing := make(chan struct{}, 1), newLatch()
	w.net.SetRule(func(packet simnet.Packet) simnet.Fate {
		switch chunk := chunkIn(packet); {
		case replyTo[*protocol.Begin](packet):
			latest.Store("before it sent the first chunk")
		case lastChunk(packet):
			latest.Store("after it had sent the last chunk")
		case chunk != nil:
			latest.Store(fmt.Sprintf("between chunk %d and the last chunk", chunk.Tally.Chunks))
		case request[*protocol.Commit](packet):
			latest.Store("after it had sent the Commit")
			committing.close()
		default:
			return otherwise(packet)
		}
		select {
		case stepped <- struct{}{}:
		default:
		}
		return simnet.Fate{Delay: 100 * time.Microsecond}
	})
	w.move("b", "[A, Z]")
	const bursts, maxSteps = 6, 1500
	for step := 0; !committing.isOpen(); step++ {
		if step == maxSteps {
			w.expectSuccess(errors.New("no Commit"), "a move must end even if a client never stops writing, and this one did not")
		}
		w.reach(stepped, "a Commit")
		if step >= bursts {
			write("hot") // A sender that takes many small steps must be able to catch up.
			continue
		}
		for range 60 {
			write(fmt.Sprint("key", len(moments)))
			moments = append(moments, latest.Load().(string))
			time.Sleep(30 * time.Microsecond)
		}
	}
	return moments
}

// delayFirst makes the first packet that matches late: its sender sees the connection
// break, and the packet arrives once arrive is opened. Later ones meet the given fate.
func (w *world) delayFirst(matches func(simnet.Packet) bool, later simnet.Fate) (sent, arrive latch) {
	sent, arrive = newLatch(), newLatch()
	w.net.SetRule(func(packet simnet.Packet) simnet.Fate {
		switch {
		case !matches(packet):
			return simnet.Fate{}
		case sent.isOpen():
			return later
		}
		sent.close()
		return simnet.Fate{Hold: arrive.done, Cut: true}
	})
	return sent, arrive
}
