// Package faults runs the real controller, servers and clients on a simulated
// network: through named faults, one a test, and through seeded random ones.
package faults

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"shardkv/client"
	"shardkv/internal/balance/balancer"
	"shardkv/internal/durable/raftlog"
	"shardkv/internal/replica"
	"shardkv/internal/sim/simdisk"
	"shardkv/internal/sim/simnet"
	"shardkv/server"
	"shardkv/shardcontroller"
)

// A shape is what a server or the controller is made of.
type shape int

const (
	inMemory shape = iota
	onDisk
	trio // a group of three; the members of "a" are on hosts a1, a2 and a3
)

const controller = "controller"

// A layout gives the shape of each server, and of the controller.
type layout map[string]shape

// settings are the options that a world's programs start with.
type settings struct {
	virtualNodes int // above 0 for hash placement
	capacity     int
	dynamic      bool
	pinTime      time.Duration
}

// A world is one cluster on a simulated network. A server called "a" has the
// name "a:1", which is also its address unless it is a group.
type world struct {
	t       *testing.T
	net     *simnet.Network
	journal *journal
	admin   *client.ShardKvClient
	settings

	mu       sync.Mutex
	machines map[string]*machine // by host
}

// A machine is one host. Its drive outlives the program on it.
type machine struct {
	owner   string
	drive   *simdisk.Drive
	members []string
	replace string

	server     *server.Server
	controller *shardcontroller.Controller
	balancer   *balancer.Balancer
	failure    error // why its log gave up
}

// simulate runs test on servers and a controller that are all in memory.
func simulate(t *testing.T, servers []string, test func(*testing.T, *world)) {
	t.Helper()
	shapes := layout{controller: inMemory}
	for _, s := range servers {
		shapes[s] = inMemory
	}
	simulateLayout(t, shapes, test)
}

func simulateLayout(t *testing.T, shapes layout, test func(*testing.T, *world)) {
	t.Helper()
	simulateWith(t, shapes, settings{}, test)
}

// simulateWith runs test in a bubble, which fails it if a goroutine outlives it.
func simulateWith(t *testing.T, shapes layout, options settings, test func(*testing.T, *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		story := &journal{}
		t.Cleanup(func() {
			if t.Failed() {
				t.Log("what happened:\n" + story.String())
			}
		})
		test(t, newWorld(t, story, shapes, options))
	})
}

func newWorld(t *testing.T, j *journal, shapes layout, options settings) *world {
	w := &world{t: t, net: simnet.New(), journal: j, settings: options, machines: map[string]*machine{}}
	t.Cleanup(func() {
		w.kill(w.hosts()...)
		w.net.Close()
	})
	for owner, made := range shapes {
		hosts, members := []string{owner}, []string(nil)
		if made == trio {
			hosts = []string{owner + "1", owner + "2", owner + "3"}
			members = names(hosts)
		}
		for _, host := range hosts {
			w.machines[host] = &machine{owner: owner, members: members}
			if made != inMemory {
				w.machines[host].drive = newDrive()
			}
		}
	}
	w.start(w.hosts(controller)...)
	w.start(slices.DeleteFunc(w.hosts(), func(host string) bool { return strings.HasPrefix(host, controller) })...)
	w.admin = w.dial("admin")
	return w
}

func newDrive() *simdisk.Drive {
	drive := simdisk.New()
	drive.SyncTime = 4 * time.Millisecond
	return drive
}

func name(host string) string { return host + ":1" }

func names(hosts []string) (addresses []string) {
	for _, host := range hosts {
		addresses = append(addresses, name(host))
	}
	return addresses
}

// hosts returns the machines of the given owners, or of all.
func (w *world) hosts(owners ...string) (hosts []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for host, m := range w.machines {
		if len(owners) == 0 || slices.Contains(owners, m.owner) {
			hosts = append(hosts, host)
		}
	}
	slices.Sort(hosts)
	return hosts
}

func (w *world) controllerAddress() string { return strings.Join(names(w.hosts(controller)), ",") }

// change edits a machine, and returns it as it was. A new host is a server in memory.
func (w *world) change(host string, edit func(*machine)) machine {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.machines[host] == nil {
		w.machines[host] = &machine{owner: host}
	}
	before := *w.machines[host]
	edit(w.machines[host])
	return before
}

func (w *world) machine(host string) machine { return w.change(host, func(*machine) {}) }

// start starts the programs all at once, since a group's members wait for each other.
func (w *world) start(hosts ...string) {
	w.t.Helper()
	var starting errgroup.Group
	for _, host := range hosts {
		starting.Go(func() error { return w.tryStart(host) })
	}
	require.NoError(w.t, starting.Wait())
}

func (w *world) tryStart(host string) (err error) {
	ctx, giveUp := context.WithCancelCause(w.within(time.Minute))
	defer giveUp(nil)
	m := w.machine(host)
	var log replica.Opener
	if m.drive != nil {
		// The log is kept short, so that snapshots are taken and sent all the time.
		log = raftlog.Opener(raftlog.Options{Disk: m.drive.Open(), Members: m.members, Replace: m.replace, SnapshotBytes: 2048, OnFailure: func(why error) {
			w.journal.note(w.journal.now(), host, "gave-up", why.Error())
			w.change(host, func(m *machine) { m.failure = why })
			giveUp(why)
		}})
	}
	network, logger := w.net.Host(host), w.journal.logger(host)
	if m.owner == controller {
		options := shardcontroller.Options{Listen: name(host), Network: network, Logger: logger, Log: log, VirtualNodes: w.virtualNodes}
		b := balancer.Start(balancer.Options{Dynamic: w.dynamic, PinTime: w.pinTime, Logger: logger})
		w.change(host, func(m *machine) { m.balancer = b })
		if options.Around = b.Middleware; w.virtualNodes > 0 {
			options.Placement = "hash"
		}
		m.controller, err = shardcontroller.Start(options)
	} else {
		m.server, err = server.Start(ctx, server.Options{
			Listen: name(host), Group: name(m.owner), Controller: w.controllerAddress(), Network: network, Logger: logger, Log: log, Capacity: w.capacity,
		})
	}
	w.change(host, func(running *machine) { running.server, running.controller = m.server, m.controller })
	return err
}

func (w *world) remove(host string) machine {
	m := w.change(host, func(m *machine) { m.server, m.controller = nil, nil })
	if m.balancer != nil {
		m.balancer.Close()
	}
	return m
}

// kill ends programs as a power cut would: what is not yet synced is lost.
func (w *world) kill(hosts ...string) {
	for _, host := range hosts {
		if drive := w.machine(host).drive; drive != nil {
			drive.Crash()
		}
	}
	var dying sync.WaitGroup
	for _, host := range hosts {
		if m := w.remove(host); m.server != nil {
			dying.Go(func() { m.server.Close() })
		} else if m.controller != nil {
			dying.Go(func() { m.controller.Close() })
		}
	}
	dying.Wait()
}

func (w *world) restart(hosts ...string) {
	w.t.Helper()
	w.kill(hosts...)
	w.start(hosts...)
}

func (w *world) shutDown(host string) error {
	m := w.remove(host)
	if m.controller != nil {
		return m.controller.Shutdown(w.t.Context())
	}
	return m.server.Shutdown(w.t.Context())
}

// leader returns the host that was last elected in a group.
func (w *world) leader(owner string) (host string) {
	for _, e := range w.journal.all() {
		if e.event == "elected" && strings.HasPrefix(e.host, owner) && len(e.host) == len(owner)+1 {
			host = e.host
		}
	}
	return host
}

func (w *world) followers(owner string) []string {
	return slices.DeleteFunc(w.hosts(owner), func(host string) bool { return host == w.leader(owner) })
}
