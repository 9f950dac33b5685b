package faults

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/internal/protocol"
	"shardkv/internal/sim/simdisk"
	"shardkv/internal/sim/simnet"
	"shardkv/server"
)

// Servers and controllers with disks.

var disks = layout{controller: onDisk, "a": onDisk, "b": onDisk, "c": onDisk}

func (w *world) backUp(host string) *simdisk.Drive { return w.machine(host).drive.Copy() }

func (w *world) putBack(host string, backup *simdisk.Drive) {
	w.kill(host)
	w.change(host, func(m *machine) { m.drive = backup })
}

func TestAcknowledgedWriteSurvivesAPowerCut(t *testing.T) {
	for _, made := range []shape{onDisk, trio} {
		simulateLayout(t, layout{controller: made, "a": made}, func(t *testing.T, w *world) {
			w.assign("a", "[A, Z]")
			for i := range 5 {
				w.put("key", fmt.Sprint(i))
				w.restart(w.hosts()...)
				w.requireValue("key", fmt.Sprint(i))
			}
		})
	}
}

func TestConcurrentWritesShareASync(t *testing.T) {
	simulateLayout(t, disks, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		w.put("key", "so that the client is connected")
		before := w.machine("a").drive.Syncs()
		var writers []func() error
		for i := range 100 {
			writers = append(writers, inBackground(func() error { return w.admin.Put(t.Context(), fmt.Sprint("key", i), "") }))
		}
		for _, written := range writers {
			require.NoError(t, written())
		}
		assert.Less(t, w.machine("a").drive.Syncs()-before, 10)
	})
}

func TestEveryProcessDiesAtEachStepOfAMove(t *testing.T) {
	for step, matches := range map[string]func(simnet.Packet) bool{
		"begun": replyTo[*protocol.Begin], "copying": chunkNumber(2), "frozen": lastChunk,
		"confirmed": request[*protocol.Commit], "committed": replyTo[*protocol.Commit],
	} {
		for _, made := range []shape{onDisk, trio} {
			t.Run(fmt.Sprint(step, made), func(t *testing.T) {
				simulateLayout(t, layout{controller: made, "a": made, "b": made}, func(t *testing.T, w *world) {
					w.assign("a", "[A, Z]")
					want := w.fill("key", 300)
					reached := w.trap(matches, held)
					w.move("b", "[A, Z]")
					reached.await()
					w.restart(w.hosts()...)
					reached.release()
					w.requireSettled()
					assert.Equal(t, want, w.keysOn(w.hosts("b")[0]))
					assert.Empty(t, w.status().Losses)
				})
			})
		}
	}
}

func TestSenderNeverHearsAndRestartsAfterTheRangeHasMovedOn(t *testing.T) {
	simulateLayout(t, disks, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		w.put("key", "old")
		reply := w.trap(replyTo[*protocol.Commit], held)
		w.move("b", "[A, Z]")
		reply.await()
		w.kill("a")
		w.assign("c", "[A, Z]")
		w.put("key", "new")

		w.start("a")
		for _, host := range two {
			_, err := w.dialServer(host).Get(t.Context(), "key")
			require.ErrorIs(t, err, client.ErrWrongServer)
		}
		w.requireSettled()
		assert.Equal(t, map[string]string{"key": "new"}, w.keysOn("c"))
	})
}

func TestServerStartsFromAnOldCopyAfterItsRangesHaveMoved(t *testing.T) {
	simulateLayout(t, disks, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		w.put("key", "old")
		backup := w.backUp("a")
		w.assign("b", "[A, Z]")
		w.put("key", "new")
		w.putBack("a", backup)

		heal := w.net.Block("a", controller)
		started := inBackground(func() error { return w.tryStart("a") })
		time.Sleep(5 * time.Second)
		old := w.dialServer("a")
		_, err := old.Get(t.Context(), "key")
		require.ErrorIs(t, err, client.ErrUnavailable, "before the controller has answered")
		heal()
		require.NoError(t, started())
		_, err = old.Get(t.Context(), "key")
		require.ErrorIs(t, err, client.ErrWrongServer)
		w.requireSettled()
	})
}

func TestServerStartsFromACopyOlderThanItsRange(t *testing.T) {
	simulateLayout(t, disks, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		w.put("key", "lost")
		backup := w.backUp("b")
		w.assign("b", "[A, Z]")
		w.putBack("b", backup)
		w.start("b")
		w.requireSettled()
		assert.Equal(t, []client.Loss{{Server: "b:1", Shards: []string{"[A, Z]"}, Reason: "it has no data for them"}}, w.status().Losses)
	})
}

func TestReceiverRestartsAfterConfirmingAndTheCommitWins(t *testing.T) {
	simulateLayout(t, disks, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		want := w.fill("key", 300)
		commit := w.trap(request[*protocol.Commit], held)
		w.move("b", "[A, Z]")
		commit.await()
		time.Sleep(100 * time.Millisecond)
		require.Positive(t, w.journal.Count("b", "snapshot-taken"), "some of what is staged is in a snapshot")
		w.kill("b")
		commit.release()
		w.awaitEvent("a", "move-sent")
		w.start("b")
		w.requireSettled()
		assert.Equal(t, want, w.keysOn("b"))
	})
}

func TestControllerStartsFromAnOldCopy(t *testing.T) {
	for _, movesMeanwhile := range []int{0, 50} {
		t.Run(fmt.Sprint(movesMeanwhile, " changes before a server is heard"), func(t *testing.T) {
			simulateLayout(t, disks, func(t *testing.T, w *world) {
				w.assign("a", "[A, Z]")
				backup := w.backUp(controller)
				w.assign("b", "[A, Z]")
				want, connected := w.fill("key", 3), w.admin
				time.Sleep(2 * protocol.DefaultPollInterval) // Now c too has a config that the copy lacks.
				newest := w.backUp(controller)

				w.putBack(controller, backup)
				var heals []func()
				for _, host := range three {
					heals = append(heals, w.net.Block(host, controller))
				}
				w.start(controller)
				w.admin = w.dial("admin")
				for range movesMeanwhile { // Its numbers overtake the servers'.
					w.move("c", "[A, Z]")
				}
				for _, heal := range heals {
					heal()
				}
				for _, host := range three {
					w.awaitEvent(host, "stranger")
				}
				time.Sleep(time.Minute)
				assert.Equal(t, want, w.keysOn("b"))
				require.NoError(t, connected.Put(t.Context(), "key0000", want["key0000"]))
				require.ErrorContains(t, w.admin.Balance(t.Context()), "gone back in time")

				w.putBack(controller, newest)
				w.start(controller)
				w.assign("c", "[A, Z]")
				assert.Equal(t, want, w.keysOn("c"))
			})
		})
	}
}

func TestDiskFills(t *testing.T) {
	simulateLayout(t, disks, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		w.put("key", "acknowledged")
		w.machine("a").drive.SetFull(true)
		require.ErrorIs(t, w.admin.Put(t.Context(), "key", "met the full disk"), client.ErrUnknownOutcome)
		err := w.admin.Put(w.within(time.Millisecond), "key", "came later")
		require.ErrorIs(t, err, client.ErrUnavailable)
		require.ErrorContains(t, err, "no space left on device")
		w.requireValue("key", "acknowledged")

		w.machine("a").drive.SetFull(false)
		w.restart("a")
		require.NoError(t, w.admin.Append(t.Context(), "key", " and more"))
		w.requireValue("key", "acknowledged and more")
	})
}

func TestDurableServerRefusesAControllerInMemory(t *testing.T) {
	simulate(t, nil, func(t *testing.T, w *world) {
		w.putBack("a", newDrive())
		require.ErrorContains(t, w.tryStart("a"), "start it with --data-dir too")
	})
}

func TestStrangerAtADurableServersAddress(t *testing.T) {
	simulateLayout(t, disks, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		w.put("key", "value")
		own := w.backUp("a")
		for _, other := range []*simdisk.Drive{newDrive(), nil} {
			w.putBack("a", other)
			require.ErrorContains(t, w.tryStart("a"), "known by another data directory")
		}
		w.putBack("a", own)
		w.start("a")
		w.requireValue("key", "value")
	})
}

func TestForcedOutDirectoryIsKeptButNeverServed(t *testing.T) {
	simulateLayout(t, disks, func(t *testing.T, w *world) {
		w.assign("b", "[A, Z]")
		w.put("key", "old")
		w.kill("b")
		time.Sleep(2 * time.Second)
		require.NoError(t, w.admin.ForceLeave(t.Context(), "b:1"))
		before := w.machine("b").drive.Syncs()
		require.ErrorContains(t, w.tryStart("b"), "forced out")
		assert.Equal(t, before, w.machine("b").drive.Syncs(), "it wrote to its directory")
	})
}

func TestDurableServerLeavesOnlyWhenTold(t *testing.T) {
	simulateLayout(t, disks, func(t *testing.T, w *world) {
		w.assign("b", "[A, Z]")
		want := w.fill("key", 3)
		require.NoError(t, w.shutDown("b"))
		w.start("b")
		assert.Equal(t, want, w.keysOn("b"))

		require.NoError(t, w.machine("b").server.Leave(t.Context()))
		w.restart("b")
		w.requireSettled()
		assert.Equal(t, want, w.keysOn("a"))
		assert.Len(t, w.status().Servers, 2)
		require.NoError(t, w.machine("b").server.Join(t.Context()))
		assert.Len(t, w.status().Servers, 3)
	})
}

func TestFreezeSurvivesASnapshot(t *testing.T) {
	simulateLayout(t, disks, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		w.put("key", "old")
		commit := w.trap(request[*protocol.Commit], held)
		w.move("b", "[K, K]")
		commit.await()
		w.fill("other", 100)
		w.awaitEvent("a", "snapshot-taken")

		w.kill("a")
		w.trap(request[*protocol.Abort], held)
		w.start("a")
		_, err := w.dialServer("a").Get(w.within(500*time.Millisecond), "key")
		require.ErrorIs(t, err, client.ErrUnavailable, "the old Commit may yet win")
	})
}

func TestMoveToAServerWithASlowDisk(t *testing.T) {
	simulateLayout(t, disks, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		w.put("key", "value")
		w.kill("b")
		w.machine("b").drive.SyncTime = 1100 * time.Millisecond
		w.start("b")
		w.assign("b", "[A, Z]")
		assert.Equal(t, map[string]string{"key": "value"}, w.keysOn("b"))
	})
}

func TestARangeIsFoundAfterItsOldServersDiskHasFilled(t *testing.T) {
	simulateLayout(t, disks, func(t *testing.T, w *world) {
		w.assign("a", "[0, Z]")
		stale := w.dial("stale")
		w.assign("b", "[A, M]")
		w.machine("a").drive.SetFull(true)
		require.Error(t, w.admin.Put(t.Context(), "zebra", "finds the disk full"))
		require.NoError(t, stale.Put(t.Context(), "apple", "red"))
	})
}

func TestAServerThatPollsSeldomCannotBeForcedOutAfterAFailover(t *testing.T) {
	simulateLayout(t, layout{controller: trio}, func(t *testing.T, w *world) {
		s, err := server.Start(t.Context(), server.Options{Listen: "slow:1", Controller: w.controllerAddress(), Network: w.net.Host("slow"), Poll: time.Minute})
		require.NoError(t, err)
		defer s.Close()
		w.kill(w.leader(controller))
		time.Sleep(5 * time.Second)
		assert.ErrorContains(t, w.admin.ForceLeave(t.Context(), "slow:1"), "may be running")
	})
}

func TestStagedKeysAreDeletedInStepsWhenTheirSenderIsForcedOut(t *testing.T) {
	simulateLayout(t, disks, func(t *testing.T, w *world) {
		w.assign("a", "[0, Z]")
		const keys, keysPerStep = 5000, 512
		w.fill("key", keys)
		last := w.trap(lastChunk, held)
		w.move("b", "[0, Z]")
		last.await()
		w.kill("a")
		time.Sleep(2 * time.Second)

		before := w.machine("b").drive.Syncs()
		require.NoError(t, w.admin.ForceLeave(t.Context(), "a:1"))
		w.put("key", "granted")
		assert.GreaterOrEqual(t, w.machine("b").drive.Syncs()-before, keys/keysPerStep)
		w.requireSettled()
		assert.Len(t, w.keysOn("b"), 1)
	})
}
