package faults

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"

	"shardkv/common"
	"shardkv/internal/protocol"
	"shardkv/internal/sim/simnet"
)

// A nemesis does to a cluster what operators and networks do. Each of its loops
// has its own source of chance, so a seed replays its choices.
type nemesis struct {
	world   *world
	servers []string // the last never leaves, so that every key has an owner
	hosts   []string // of servers, clients and the controller
	durable []string // the hosts that have a disk
	until   time.Time
	running sync.WaitGroup
	wiped   bool

	mu   sync.Mutex
	down map[string]bool // the hosts that are being restarted
}

var bounds = []string{"0", "8", "B", "G", "L", "Q", "USER:5", "V"}

// weather returns a rule that delays every packet a little and mistreats a few.
// Those of a move get the worst of it, since they are the rarest.
func weather(random *rand.Rand, story *journal) simnet.Rule {
	latency := pick(random, []time.Duration{time.Millisecond, 10 * time.Millisecond, 40 * time.Millisecond})
	percent := pick(random, []int{0, 2, 6})
	return func(packet simnet.Packet) simnet.Fate {
		fate, chance := simnet.Fate{Delay: upTo(random, latency)}, percent
		switch packet.Request.(type) {
		case *protocol.RaftBatch:
			chance = min(chance, 1) // They are so many that more would be a partition.
		case *protocol.Begin, *protocol.Chunk, *protocol.Commit, *protocol.Abort:
			chance *= 4
		}
		if random.IntN(100) >= chance {
			return fate
		}
		if protocol.Calls(packet.Request) > 1 {
			story.note(story.now(), "network", "bundle-struck", fmt.Sprintf("a bundle between %s and %s is lost, cut or late", packet.From, packet.To))
		}
		switch random.IntN(4) {
		case 0:
			fate.Lose = true
		case 1:
			fate.Cut = true
		default:
			gate := make(chan struct{})
			time.AfterFunc(upTo(random, pick(random, []time.Duration{300 * time.Millisecond, 3 * time.Second})), func() { close(gate) })
			fate.Hold, fate.Cut = gate, random.IntN(2) == 0
		}
		return fate
	}
}

func (n *nemesis) repeat(random *rand.Rand, every time.Duration, act func(*rand.Rand)) {
	n.running.Go(func() {
		for time.Sleep(upTo(random, every)); time.Now().Before(n.until); time.Sleep(upTo(random, every)) {
			act(random)
		}
	})
}

// operate gives one operator's command. It may well be refused or time out.
func (n *nemesis) operate(random *rand.Rand) {
	w, ctx := n.world, n.world.within(2*time.Second)
	host, leaver := pick(random, n.servers), pick(random, n.servers[:len(n.servers)-1])
	from := random.IntN(len(bounds))
	shard, err := common.ShardBetween(bounds[from], append(bounds[from+1:], "")[random.IntN(len(bounds)-from)])
	assert.NoError(w.t, err)

	var what string
	start := w.journal.now()
	choice := random.IntN(12)
	if w.virtualNodes > 0 {
		choice = pick(random, []int{8, 8, 9, 9, 11}) // On a ring, only membership moves keys.
	}
	switch {
	case choice < 6:
		what, err = fmt.Sprint("move ", host, " ", shard), w.admin.Move(ctx, name(host), shard)
	case choice < 8:
		what, err = fmt.Sprint("swap ", host, " and ", leaver), n.swap(host, leaver)
	case choice < 9:
		what, err = "leave "+leaver, w.admin.Leave(ctx, name(leaver))
	case choice < 11:
		what, err = "join "+leaver, w.admin.Join(ctx, name(leaver))
	default:
		what, err = "balance", w.admin.Balance(ctx)
	}
	w.journal.note(start, "operator", what, fmt.Sprint(what, ": ", err))
}

func (n *nemesis) swap(a, b string) error {
	w, ctx := n.world, n.world.within(2*time.Second)
	config, err := w.admin.Query(ctx)
	if err != nil {
		return err
	}
	var both sync.WaitGroup
	both.Go(func() { _ = w.admin.Move(ctx, name(a), config.Shards(name(b))...) })
	defer both.Wait()
	return w.admin.Move(ctx, name(b), config.Shards(name(a))...)
}

// disrupt breaks part of the network for a while.
func (n *nemesis) disrupt(random *rand.Rand) {
	network := n.world.net
	a, b, lasts := pick(random, n.hosts), pick(random, n.hosts), upTo(random, 4*time.Second)
	var what string
	var heals []func()
	switch random.IntN(5) {
	case 0:
		what, heals = "isolate "+a, []func(){network.Isolate(a)}
	case 1:
		what, heals = "pause "+a, []func(){network.Pause(a)}
	case 2:
		what, heals = "partition "+a+" from "+b, []func(){network.Block(a, b), network.Block(b, a)}
	case 3:
		what, heals = "block "+a+" to "+b, []func(){network.Block(a, b)}
	default:
		what, heals = "deafen "+a, []func(){network.Block("*", a)}
	}
	start := n.world.journal.now()
	n.running.Go(func() {
		time.Sleep(lasts)
		for _, heal := range slices.Backward(heals) {
			heal()
		}
		n.world.journal.note(start, "faults", what, fmt.Sprint(what, " for ", lasts))
	})
}

// restart takes hosts down in the given way for a while, unless one is down already.
func (n *nemesis) restart(event string, hosts []string, lasts time.Duration, stop func()) {
	w, start := n.world, n.world.journal.now()
	n.mu.Lock()
	defer n.mu.Unlock()
	if slices.ContainsFunc(hosts, func(host string) bool { return n.down[host] }) {
		return
	}
	for _, host := range hosts {
		n.down[host] = true
	}
	n.running.Go(func() {
		stop()
		time.Sleep(lasts)
		var starting sync.WaitGroup
		for _, host := range hosts {
			starting.Go(func() { assert.NoError(w.t, w.tryStart(host), "starting %s", host) })
		}
		starting.Wait()
		w.journal.note(start, "faults", event, fmt.Sprint(event, " of ", hosts))
		n.mu.Lock()
		defer n.mu.Unlock()
		for _, host := range hosts {
			delete(n.down, host)
		}
	})
}

// restartCleanly stops a program as SIGTERM does, which must lose nothing.
func (n *nemesis) restartCleanly(random *rand.Rand) {
	w := n.world
	host := pick(random, append(w.hosts(n.servers[:len(n.servers)-1]...), n.durable...))
	n.restart("clean-restart", []string{host}, 0, func() { assert.NoError(w.t, w.shutDown(host)) })
}

// crash cuts the power of one machine with a disk, of a leader, of a whole group or of all.
func (n *nemesis) crash(random *rand.Rand) {
	w, hosts := n.world, []string{pick(random, n.durable)}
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

// wipe replaces a group's member with an empty one at the same address.
func (n *nemesis) wipe(random *rand.Rand) {
	w, host := n.world, pick(random, n.durable)
	if len(w.machine(host).members) == 0 || n.wiped {
		return // A group of three survives the loss of one disk, not of two.
	}
	n.wiped = true
	n.restart("replacement", []string{host}, 0, func() {
		w.kill(host)
		w.change(host, func(m *machine) { m.drive, m.replace = newDrive(), name(host) })
	})
}
