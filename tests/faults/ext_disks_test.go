package faults

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/internal/protocol"
	"shardkv/shardcontroller"
)

// Disks that fail, fill up or run out of files.

func TestAFailedSyncThenARestartThenAPowerCut(t *testing.T) {
	simulateLayout(t, disks, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		w.machine("a").drive.SetFailing(true)
		require.ErrorIs(t, w.admin.Put(t.Context(), "unlucky", "only in the page cache"), client.ErrUnknownOutcome)
		w.endProcess("a")
		w.machine("a").drive.SetFailing(false)
		w.start("a")
		w.put("key", "acknowledged")

		w.restart("a")
		w.requireValue("key", "acknowledged")
	})
}

func TestWritesOutlastAShortageOfFiles(t *testing.T) {
	simulateLayout(t, disks, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		drive := w.machine("a").drive
		drive.SetOutOfFiles(true)
		time.AfterFunc(time.Second, func() { drive.SetOutOfFiles(false) })
		w.put("key", "waited")
		assert.Equal(t, 1, w.journal.Count("a", "out-of-files"))

		// A server that is still waiting can be stopped.
		drive.SetOutOfFiles(true)
		require.Error(t, w.admin.Put(w.within(time.Second), "other", "never written"))
		w.endProcess("a")
		drive.SetOutOfFiles(false)
		w.start("a")
		w.requireValue("key", "waited")
	})
}

func TestAFullDiskIsNamed(t *testing.T) {
	for host, who := range map[string]string{"a": "a:1", "b": "b:1", controller: "the controller"} {
		t.Run(host, func(t *testing.T) {
			simulateLayout(t, disks, func(t *testing.T, w *world) {
				w.assign("a", "[A, Z]")
				w.put("key", "value")
				begin := w.trap(request[*protocol.Begin], held)
				w.move("b", "[A, Z]")
				begin.await()
				w.machine(host).drive.SetFull(true)
				begin.release()

				cause := who + " takes no writes, because its disk is full"
				require.ErrorContains(t, w.admin.Wait(w.within(5*time.Second)), cause)
				status := w.status()
				require.Len(t, status.Warnings, 1)
				assert.Contains(t, status.Warnings[0], cause)
				for _, s := range status.Servers {
					assert.Equal(t, s.Name == who, s.State == "read-only", s.Name)
				}

				w.machine(host).drive.SetFull(false)
				w.restart(host)
				w.wait()
				assert.Empty(t, w.status().Warnings)
				w.requireValue("key", "value")
			})
		})
	}
}

func TestAFollowerFetchesASnapshotThatHasBeenReplaced(t *testing.T) {
	simulateLayout(t, layout{controller: onDisk, "a": trio}, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		leader, follower := w.leader("a"), w.followers("a")[0]
		w.kill(follower)
		w.fill("key", 1000)
		failures, installs := w.journal.Count(follower, "snapshot-failed"), w.journal.Count(follower, "snapshot-installed")
		fetch := w.trap(request[*protocol.FetchSnapshot], held)
		started := inBackground(func() error { return w.tryStart(follower) })
		fetch.await()
		for taken := w.journal.Count(leader, "snapshot-taken"); w.journal.Count(leader, "snapshot-taken") == taken; {
			w.put("busy", strings.Repeat("v", 5000))
		}
		fetch.release()

		require.NoError(t, started())
		w.await("the snapshot to be installed", func() bool { return w.journal.Count(follower, "snapshot-installed") > installs })
		time.Sleep(time.Second) // Status is as old as the last poll.
		w.await("the follower to catch up", func() bool {
			return !slices.ContainsFunc(w.status().Servers[0].Members, func(m client.MemberStatus) bool { return !m.Up || m.Lag > 0 })
		})
		assert.Equal(t, failures, w.journal.Count(follower, "snapshot-failed"))
		assert.Equal(t, installs+1, w.journal.Count(follower, "snapshot-installed"))
	})
}

func TestAFollowerCatchesUpWithMoreWritesThanTheLeaderKeepsInMemory(t *testing.T) {
	simulateLayout(t, layout{controller: onDisk, "a": trio}, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		slow, other := w.followers("a")[0], w.followers("a")[1]
		w.kill(slow)
		w.fill("key", 1000)
		w.put("busy", "") // The log is cut behind the keys.
		time.Sleep(time.Second)
		fetch := w.trap(request[*protocol.FetchSnapshot], held)
		started := inBackground(func() error { return w.tryStart(slow) })
		fetch.await()
		installs := w.journal.Count(slow, "snapshot-installed")
		for i := range 100 {
			w.put(fmt.Sprint("busy", i), strings.Repeat("v", 5000))
		}
		fetch.release()
		require.NoError(t, started())

		w.kill(other) // From now on, a write needs the slow follower.
		w.put("last", "value")
		assert.Equal(t, installs+1, w.journal.Count(slow, "snapshot-installed"))
		w.restart(slow)
		w.await("the follower to have every key", func() bool { return len(w.keysOn(slow)) == 1102 })
	})
}

// Package diskstore has the same test of its own files.
func TestADiskIsFreedWhenItsKeysMoveAway(t *testing.T) {
	simulateMachines(t, disks.machines(), settings{}, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		for i := range 100 {
			w.put(fmt.Sprint("key", i), strings.Repeat("v", 5000))
		}
		drive := w.machine("a").drive
		require.Greater(t, drive.Bytes(), 500_000)
		w.assign("b", "[A, Z]")
		w.await("the disk to be freed", func() bool { return drive.Bytes() < 10_000 })
		w.restart("a", "b")
		assert.Len(t, w.keysOn("b"), 100)
	})
}

func TestAControllersMembersMustAgreeOnThePlacement(t *testing.T) {
	hash := shardcontroller.Options{Placement: "hash"}
	for name, odd := range map[string]shardcontroller.Options{
		"default": {}, "range": {Placement: "range"}, "virtual nodes": {Placement: "hash", VirtualNodes: 8},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, nil, func(t *testing.T, w *world) {
				hosts := []string{"c1", "c2", "c3"}
				for i, options := range []shardcontroller.Options{hash, hash, odd} {
					w.change(hosts[i], func(m *machine) { m.drive, m.members = newDrive(), names(hosts) })
					w.startControllerWith(hosts[i], options)
				}
				w.awaitEvent("c1", "gave-up")
				require.ErrorContains(t, w.machine("c1").failure, "this member has --placement hash --virtual-nodes 256")
				assert.Zero(t, w.journal.Count("", "elected"))
			})
		})
	}
}

func TestAControllersNewMemberCannotBringAnotherPlacement(t *testing.T) {
	simulateWith(t, layout{controller: trio}, settings{virtualNodes: 4}, func(t *testing.T, w *world) {
		w.status()
		host := w.followers(controller)[0]
		replace := func(options shardcontroller.Options) {
			w.kill(host)
			w.change(host, func(m *machine) { m.drive, m.replace = newDrive(), name(host) })
			w.startControllerWith(host, options)
		}
		replace(shardcontroller.Options{Placement: "range"})
		w.awaitEvent(host, "gave-up")
		require.ErrorContains(t, w.machine(host).failure, "has --placement hash --virtual-nodes 4")

		installs := w.journal.Count(host, "snapshot-installed")
		replace(shardcontroller.Options{})
		w.await("a member without flags to join", func() bool { return w.journal.Count(host, "snapshot-installed") > installs })
	})
}

func (w *world) startControllerWith(host string, options shardcontroller.Options) {
	options.Listen, options.Network, options.Logger = name(host), w.net.Host(host), w.journal.Logger(host)
	options.Log = w.logOn(host, func(error) {})
	started, err := shardcontroller.Start(options)
	require.NoError(w.t, err)
	w.change(host, func(m *machine) { m.controller = started })
}
