package faults

import (
	"fmt"
	"iter"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/internal/protocol"
	"shardkv/internal/sim/simnet"
)

// Groups of three. Times here are simulated, so they are exact and may be asserted.

var trios = layout{controller: trio, "a": trio, "b": trio}

func TestCallersOutlastALeader(t *testing.T) {
	for how, c := range map[string]struct {
		lose  func(w *world, host string)
		pause time.Duration
	}{
		"killed":  {func(w *world, host string) { w.kill(host) }, 400 * time.Millisecond},
		"paused":  {func(w *world, host string) { w.net.Pause(host) }, 4500 * time.Millisecond}, // with room for one split vote
		"stopped": {func(w *world, host string) { require.NoError(w.t, w.shutDown(host)) }, 100 * time.Millisecond},
		"full":    {func(w *world, host string) { w.machine(host).drive.SetFull(true) }, 4500 * time.Millisecond}, // it goes silent too,
	} {
		t.Run(how, func(t *testing.T) {
			simulateLayout(t, trios, func(t *testing.T, w *world) {
				w.assign("a", "[A, Z]")
				w.put("key", "before")
				old := w.leader("a")
				c.lose(w, old)
				require.NoError(t, w.admin.Append(w.within(c.pause), "key", " and after"))
				w.requireValue("key", "before and after")
				assert.NotEqual(t, old, w.leader("a"))
			})
		})
	}
}

func TestLeaderChangesBetweenTwoChunks(t *testing.T) {
	for _, owner := range []string{"a", "b", controller} {
		t.Run(owner, func(t *testing.T) {
			simulateLayout(t, trios, func(t *testing.T, w *world) {
				w.assign("a", "[A, Z]")
				want := w.fill("key", 500)
				second := w.trap(chunkNumber(2), held)
				w.move("b", "[A, Z]")
				second.await()
				w.put("key0000", "changed after it was sent")
				want["key0000"] = "changed after it was sent"
				w.kill(w.leader(owner))
				time.Sleep(500 * time.Millisecond)
				second.release()
				w.requireSettled()
				assert.Equal(t, want, w.keysOn(w.leader("b")))
			})
		})
	}
}

func TestDeposedLeaderDoesNotAnswerARead(t *testing.T) {
	simulateLayout(t, trios, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		w.put("key", "old")
		deposed := w.leader("a")
		reader := w.dialServer(deposed)
		for _, follower := range w.followers("a") {
			w.net.Block("probe", follower)
		}
		time.Sleep(time.Second) // Only heartbeats flow now.
		// Each follower's connection breaks at its next answer, and it hears no
		// more. So they elect at once, while the leader's own time-out still runs.
		broken, never := map[string]bool{}, make(chan struct{})
		w.net.SetRule(func(p simnet.Packet) (fate simnet.Fate) {
			switch {
			case !request[*protocol.RaftBatch](p):
			case p.To == deposed:
				broken[p.From], fate.Lose = true, true
			case p.From == deposed && broken[p.To]:
				fate.Hold = never
			}
			return fate
		})
		w.await("a new leader", func() bool { return w.leader("a") != deposed })
		require.NoError(t, w.dial("caller").Put(t.Context(), "key", "new"))
		require.Zero(t, w.journal.Count(deposed, "leaderless"), "it must not know yet")

		_, err := reader.Get(t.Context(), "key")
		require.ErrorIs(t, err, client.ErrUnavailable)
	})
}

func TestMinorityRefusesAndSaysWhy(t *testing.T) {
	for _, survivor := range []string{"leader", "follower"} {
		t.Run(survivor, func(t *testing.T) {
			simulateLayout(t, trios, func(t *testing.T, w *world) {
				w.assign("a", "[A, Z]")
				dead := w.followers("a")
				if survivor == "follower" {
					dead[0] = w.leader("a")
				}
				w.kill(dead...)
				time.Sleep(10 * time.Millisecond)
				err := w.admin.Put(t.Context(), "key", "refused")
				require.ErrorIs(t, err, client.ErrUnavailable)
				require.ErrorContains(t, err, "reaches 1 of its group's 3 members, and needs 2")

				w.start(dead[0])
				_, err = w.admin.Get(t.Context(), "key")
				require.ErrorIs(t, err, client.ErrNotFound)
			})
		})
	}
}

func TestLaggingMemberIsCaughtUpBySnapshot(t *testing.T) {
	simulateLayout(t, trios, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		laggard := w.followers("a")[0]
		w.kill(laggard)
		want := w.fill("key", 1000)
		time.Sleep(time.Second)
		for _, member := range w.status().Servers[0].Members {
			assert.Equal(t, member.Address != name(laggard), member.Up)
			assert.Equal(t, member.Address == name(laggard), member.Lag > 0)
		}

		piece := w.trap(replyTo[*protocol.FetchSnapshot], held)
		started := inBackground(func() error { return w.tryStart(laggard) })
		piece.await()
		require.NoError(t, w.admin.Put(w.within(50*time.Millisecond), "meanwhile", "served"))
		want["meanwhile"] = "served"
		piece.release()
		require.NoError(t, started())
		w.requireSettled()
		assert.Equal(t, want, w.keysOn(laggard))
	})
}

func TestEmptiedMemberDoesNotVoteAsItsOldSelf(t *testing.T) {
	simulateLayout(t, trios, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		leader, emptied, behind := w.leader("a"), w.followers("a")[0], w.followers("a")[1]
		w.kill(behind)
		w.put("key", "on two disks")
		w.kill(leader)
		w.putBack(emptied, newDrive())
		w.start(behind)

		// Its vote would elect a member that lacks the write.
		require.ErrorContains(t, w.tryStart(emptied), "--replace "+name(emptied))
		w.change(emptied, func(m *machine) { m.replace = name(emptied) })
		started := inBackground(func() error { return w.tryStart(emptied) })
		_, err := w.admin.Get(t.Context(), "key")
		require.ErrorIs(t, err, client.ErrUnavailable)

		w.start(leader)
		require.NoError(t, started())
		w.requireValue("key", "on two disks")
	})
}

func TestMemberIsReplacedWhileTheGroupServes(t *testing.T) {
	simulateLayout(t, trios, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		want, dead, others := w.fill("key", 300), w.leader("a"), w.followers("a")
		w.kill(dead)
		w.change("a4", func(m *machine) {
			*m = machine{owner: "a", equipment: equipment{drive: newDrive(), members: names(append(others, "a4")), replace: name(dead)}}
		})
		started := inBackground(func() error { return w.tryStart("a4") })
		for i := range 50 {
			want["log"] += fmt.Sprint(i)
			require.NoError(t, w.admin.Append(w.within(500*time.Millisecond), "log", fmt.Sprint(i)))
			time.Sleep(20 * time.Millisecond)
		}
		require.NoError(t, started())

		w.kill(others[0]) // The newcomer is now needed for a majority.
		w.put("log", want["log"])
		w.requireSettled()
		assert.Equal(t, want, w.keysOn("a4"))
		_ = w.tryStart(dead) // It may be ready before it has heard.
		w.awaitEvent(dead, "gave-up")
		require.ErrorContains(t, w.machine(dead).failure, "has been replaced")
	})
}

func TestMemberStartedFromAnOldCopyGivesUp(t *testing.T) {
	simulateLayout(t, trios, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		member := w.followers("a")[0]
		backup := w.backUp(member)
		w.put("key", "value")
		time.Sleep(time.Second)
		w.putBack(member, backup)
		_ = w.tryStart(member) // It may be ready before the leader's first heartbeat.
		w.awaitEvent(member, "gave-up")
		require.ErrorContains(t, w.machine(member).failure, "old copy")
		w.requireValue("key", "value")
	})
}

func TestSubscribedClientAsksOnlyTheLeader(t *testing.T) {
	simulateLayout(t, trios, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		w.put("key", "value")
		for range 3 {
			old := w.leader("a")
			require.NoError(t, w.shutDown(old))
			w.start(old)
			time.Sleep(time.Second)
			var asked []string
			w.net.SetRule(func(p simnet.Packet) simnet.Fate {
				if request[*protocol.Read](p) {
					asked = append(asked, p.To)
				}
				return simnet.Fate{}
			})
			w.requireValue("key", "value")
			w.net.SetRule(nil)
			assert.Equal(t, []string{w.leader("a")}, asked)
		}
	})
}

func TestSlowWatcherGetsOnlyTheLatestEvents(t *testing.T) {
	simulateLayout(t, layout{controller: onDisk, "a": trio}, func(t *testing.T, w *world) {
		next, stop := iter.Pull(w.admin.Watch(t.Context()))
		defer stop()
		// The configuration, the controller and three members.
		take := func(n int) map[string]client.Event {
			events := map[string]client.Event{}
			for range n {
				event, ok := next()
				require.True(t, ok)
				events[event.Member] = event
			}
			return events
		}
		first := take(5)
		require.Len(t, first, 5)
		assert.Equal(t, w.status().Version, first[""].Config)

		for range 3 {
			old := w.leader("a")
			require.NoError(t, w.shutDown(old))
			w.start(old)
			time.Sleep(time.Second)
		}
		latest, leader := take(3), name(w.leader("a"))
		for _, member := range names(w.hosts("a")) {
			want := client.Event{Group: "a:1", Member: member, Term: first[member].Term + 3, Role: "follower", Leader: leader, ReadOnly: true}
			if member == leader {
				want.Role, want.ReadOnly = "leader", false
			}
			assert.Equal(t, want, latest[member])
		}
	})
}

func TestSlowAppendsDeposeNoLeader(t *testing.T) {
	simulateLayout(t, trios, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		elections, copies := w.journal.Count("", "elected"), 0
		w.net.SetRule(func(p simnet.Packet) simnet.Fate {
			if request[*protocol.RaftBatch](p) && (protocol.Body{Message: p.Request}).Size() > 1<<20 {
				copies++
				return simnet.Fate{Delay: 1400 * time.Millisecond}
			}
			return simnet.Fate{}
		})
		for range 5 {
			w.put("key", strings.Repeat("x", 1<<20))
		}
		assert.Equal(t, elections, w.journal.Count("", "elected"))
		assert.Zero(t, w.journal.Count("", "leaderless"))
		assert.Equal(t, 10, copies, "each goes once to each follower")
	})
}

func TestDeadLeadersLastMailDoesNotDelayTheElection(t *testing.T) {
	simulateLayout(t, trios, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		old, gate := w.leader("a"), make(chan struct{})
		w.net.SetRule(func(p simnet.Packet) (fate simnet.Fate) {
			if request[*protocol.RaftBatch](p) && p.From == old {
				fate.Hold = gate
			}
			return fate
		})
		time.Sleep(150 * time.Millisecond) // so that a heartbeat is on its way
		w.kill(old)
		time.Sleep(time.Millisecond)
		close(gate)
		require.NoError(t, w.admin.Put(w.within(500*time.Millisecond), "key", "value"))
	})
}
