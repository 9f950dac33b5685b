// Package faults runs the real controller, servers and clients on a simulated
// network: through named faults, one a test, and through seeded random ones.
//
// The files called ext_*_test.go test the extensions, and wiring_test.go adds
// those to a simulated cluster. The other files need only the core.
package faults

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"shardkv/client"
	"shardkv/internal/sim/simnet"
	"shardkv/internal/sim/trace"
	"shardkv/server"
	"shardkv/shardcontroller"
	"shardkv/tests/harness/hang"
)

const controller = "controller"

// A world is one cluster on a simulated network. A server called "a" has the
// name "a:1", which is also its address unless it is a group.
type world struct {
	t       *testing.T
	net     *simnet.Network
	journal *trace.Journal
	admin   *client.ShardKvClient
	settings

	mu       sync.Mutex
	machines map[string]*machine // by host
}

// A machine is one host, and the program that runs on it, if any.
type machine struct {
	owner      string // the server that it is a member of, or the controller
	server     *server.Server
	controller *shardcontroller.Controller
	equipment
}

// simulate runs test on servers and a controller that are all in memory.
func simulate(t *testing.T, servers []string, test func(*testing.T, *world)) {
	t.Helper()
	simulateMachines(t, memoryMachines(servers), settings{}, test)
}

// memoryMachines returns one machine for the controller and one for each server.
func memoryMachines(servers []string) map[string]*machine {
	machines := map[string]*machine{controller: {owner: controller}}
	for _, host := range servers {
		machines[host] = &machine{owner: host}
	}
	return machines
}

// simulateMachines runs test in a bubble, which fails it if a goroutine outlives it.
func simulateMachines(t *testing.T, machines map[string]*machine, options settings, test func(*testing.T, *world)) {
	t.Helper()
	story := &trace.Journal{}
	defer hang.Watch(t.Name(), 3*spinLimit, story)()
	synctest.Test(t, func(t *testing.T) {
		t.Cleanup(func() {
			if t.Failed() {
				t.Log("what happened:\n" + story.String())
			}
		})
		test(t, newWorld(t, simnet.New(), story, machines, options))
	})
}

func newWorld(t *testing.T, network *simnet.Network, j *trace.Journal, machines map[string]*machine, options settings) *world {
	w := &world{t: t, net: network, journal: j, settings: options, machines: machines}
	t.Cleanup(func() {
		w.kill(w.hosts()...)
		w.net.Close()
	})
	w.start(w.hosts(controller)...)
	w.start(slices.DeleteFunc(w.hosts(), func(host string) bool { return strings.HasPrefix(host, controller) })...)
	w.admin = w.dial("admin")
	return w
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
	require.NoError(w.t, atOnce(hosts, w.tryStart))
}

// atOnce does the same thing to each host, side by side.
func atOnce(hosts []string, act func(host string) error) error {
	var acting errgroup.Group
	for _, host := range hosts {
		acting.Go(func() error { return act(host) })
	}
	return acting.Wait()
}

func (w *world) tryStart(host string) (err error) {
	m := w.machine(host)
	network := w.net.Host(host)
	logger := w.journal.Logger(host)
	if m.owner == controller {
		options := shardcontroller.Options{Listen: name(host), Network: network, Logger: logger}
		m.controller, err = w.startController(host, options)
	} else {
		options := server.Options{Listen: name(host), Controller: w.controllerAddress(), Network: network, Logger: logger}
		m.server, err = w.startServer(w.within(time.Minute), host, options)
	}
	w.change(host, func(running *machine) { running.server, running.controller = m.server, m.controller })
	return err
}

// remove returns a machine whose program is about to be stopped.
func (w *world) remove(host string) machine {
	m := w.change(host, func(m *machine) { m.server, m.controller = nil, nil })
	m.stopExtensions()
	return m
}

// kill ends programs as a power cut would: what is not yet synced is lost.
func (w *world) kill(hosts ...string) {
	for _, host := range hosts {
		w.machine(host).cutPower()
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
	if m.server == nil {
		return fmt.Errorf("%s is not running", host)
	}
	return m.server.Shutdown(w.t.Context())
}
