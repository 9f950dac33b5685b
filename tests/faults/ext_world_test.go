package faults

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"shardkv/internal/balance/balancer"
	"shardkv/internal/durable/raftlog"
	"shardkv/internal/protocol"
	"shardkv/internal/replica"
	"shardkv/internal/rpc"
	"shardkv/internal/sim/simdisk"
)

// Worlds whose machines have disks, and form groups.

// A shape is what a server or the controller is made of.
type shape int

const (
	inMemory shape = iota
	onDisk
	trio // a group of three; the members of "a" are on hosts a1, a2 and a3
)

// A layout gives the shape of each server, and of the controller.
type layout map[string]shape

func (shapes layout) machines() map[string]*machine {
	machines := map[string]*machine{}
	for owner, made := range shapes {
		hosts := []string{owner}
		var members []string
		if made == trio {
			hosts = []string{owner + "1", owner + "2", owner + "3"}
			members = names(hosts)
		}
		for _, host := range hosts {
			m := &machine{owner: owner}
			m.members = members
			if made != inMemory {
				m.drive = newDrive()
			}
			machines[host] = m
		}
	}
	return machines
}

// randomLayout is all in memory one time in three, and otherwise any mix.
func randomLayout(random *rand.Rand, servers []string) layout {
	shapes := layout{controller: pick(random, []shape{inMemory, onDisk, trio})}
	for _, s := range servers {
		shapes[s] = inMemory
		if shapes[controller] != inMemory {
			shapes[s] = pick(random, []shape{inMemory, onDisk, trio})
		}
	}
	return shapes
}

func simulateLayout(t *testing.T, shapes layout, test func(*testing.T, *world)) {
	t.Helper()
	simulateWith(t, shapes, settings{}, test)
}

// simulateWith runs the test on each store, if some server has a disk.
func simulateWith(t *testing.T, shapes layout, options settings, test func(*testing.T, *world)) {
	t.Helper()
	hasDurableServer := false
	for owner, made := range shapes {
		hasDurableServer = hasDurableServer || (owner != controller && made != inMemory)
	}
	if !hasDurableServer || !hasDiskStore {
		simulateMachines(t, shapes.machines(), options, test)
		return
	}
	for _, store := range []string{"memory", "disk"} {
		t.Run(store+" store", func(t *testing.T) {
			options.onDiskStore = func(string) bool { return store == "disk" }
			simulateMachines(t, shapes.machines(), options, test)
		})
	}
}

func newDrive() *simdisk.Drive {
	drive := simdisk.New()
	drive.SyncTime = 4 * time.Millisecond
	return drive
}

// logOn returns the log on a host's drive, or nil if the host has no drive. If
// the log gives up, it calls gaveUp.
func (w *world) logOn(host string, gaveUp func(error)) replica.Opener {
	m := w.machine(host)
	if m.drive == nil {
		return nil
	}
	options := raftlog.Options{
		Disk:          m.drive.Open(),
		Members:       m.members,
		Replace:       m.replace,
		AddVia:        m.addVia,
		MovedFrom:     m.movedFrom,
		SnapshotBytes: 2048, // so small that snapshots are taken and sent all the time
		OnFailure: func(why error) {
			event := "gave-up"
			if w.machine(host).leaving {
				event = "removed"
			}
			w.journal.Note(host, event, why.Error())
			w.change(host, func(m *machine) { m.failure = why })
			gaveUp(why)
		},
	}
	if m.owner != controller && w.onDiskStore != nil && w.onDiskStore(host) {
		return withDiskStore(options, m.drive)
	}
	return raftlog.Opener(options)
}

// leader returns the host that was last elected in a group.
func (w *world) leader(owner string) (host string) {
	for _, e := range w.journal.Entries(0) {
		if e.Event == "elected" && strings.HasPrefix(e.Host, owner) && len(e.Host) == len(owner)+1 {
			host = e.Host
		}
	}
	return host
}

func (w *world) followers(owner string) []string {
	return slices.DeleteFunc(w.hosts(owner), func(host string) bool { return host == w.leader(owner) })
}

func (w *world) remote() balancer.Remote {
	pool := rpc.NewPool(w.net.Host("admin"))
	w.t.Cleanup(pool.Close)
	return balancer.Remote{Pool: pool, Controller: protocol.Group{Members: names(w.hosts(controller))}}
}

// crash cuts the power of one machine with a disk, of a leader, of a whole group or of all.
func (n *nemesis) crash(random *rand.Rand) {
	w := n.world
	hosts := []string{pick(random, n.durable)}
	switch owner, choice := w.machine(hosts[0]).owner, random.IntN(10); {
	case choice < 5:
		hosts[0] = cmp.Or(w.leader(owner), hosts[0])
	case choice < 6:
		hosts = w.hosts(owner)
	case choice < 7:
		hosts = n.durable
	}
	n.restart("crash", hosts, upTo(random, 2*time.Second), func() { w.kill(hosts...) })
}

// endProcess ends a program at once. Its machine stays on, and keeps its page cache.
func (w *world) endProcess(host string) {
	if m := w.remove(host); m.server != nil {
		m.server.Close()
	} else {
		m.controller.Close()
	}
}

// failSync makes a machine's syncs fail for a while, restarts its program on the
// mended disk, and later cuts its power.
func (n *nemesis) failSync(random *rand.Rand) {
	w, host := n.world, pick(random, n.durable)
	failsFor, runsFor := upTo(random, time.Second), upTo(random, time.Second)
	n.restart("failing-disk", []string{host}, 0, func() {
		drive, failures := w.machine(host).drive, w.journal.Count(host, "disk-failed")
		drive.SetFailing(true)
		time.Sleep(failsFor)
		w.endProcess(host)
		drive.SetFailing(false)
		if w.journal.Count(host, "disk-failed") > failures {
			w.journal.Note("faults", "failed-sync", "a sync failed on "+host)
		}
		assert.NoError(w.t, w.tryStart(host), "starting %s", host)
		time.Sleep(runsFor)
		w.kill(host)
	})
}

// wipe replaces a group's member with an empty one at the same address, and
// reports whether it has tried to.
func (n *nemesis) wipe(random *rand.Rand) bool {
	w, host := n.world, pick(random, n.durable)
	if len(w.machine(host).members) == 0 {
		return false
	}
	n.restart("replacement", []string{host}, 0, func() {
		w.kill(host)
		w.change(host, func(m *machine) { m.drive, m.replace = newDrive(), name(host) })
	})
	return true
}
