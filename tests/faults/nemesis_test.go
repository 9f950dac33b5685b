package faults

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"

	"shardkv/client"
	"shardkv/common"
	"shardkv/internal/protocol"
	"shardkv/internal/sim/simnet"
	"shardkv/internal/sim/trace"
)

// A nemesis does to a cluster what operators and networks do. Each of its loops
// has its own source of chance, so a seed replays its choices.
type nemesis struct {
	world   *world
	servers []string // the last never leaves, so that every key has an owner
	hosts   []string // of servers, clients and the controller
	durable []string // the hosts that keep their data when they stop
	until   time.Time
	running sync.WaitGroup

	mu   sync.Mutex
	down map[string]bool // the hosts that are being restarted
}

var bounds = []string{"0", "8", "B", "G", "L", "Q", "USER:5", "V"}

// weather returns a rule that delays every packet a little and mistreats a few.
// Those of a move get the worst of it, since they are the rarest.
func weather(random *rand.Rand, story *trace.Journal) simnet.Rule {
	latency := pick(random, []time.Duration{time.Millisecond, 10 * time.Millisecond, 40 * time.Millisecond})
	percent := pick(random, []int{0, 2, 6})
	return func(packet simnet.Packet) simnet.Fate {
		fate := simnet.Fate{Delay: upTo(random, latency)}
		chance := faultPercent(packet, percent)
		switch packet.Request.(type) {
		case *protocol.Begin, *protocol.Chunk, *protocol.Commit, *protocol.Abort:
			chance *= 4
		}
		if random.IntN(100) >= chance {
			return fate
		}
		noteFault(story, packet)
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
	choice := random.IntN(12)
	if !w.allowsMoves() {
		choice = pick(random, []int{8, 8, 9, 9, 11}) // Only membership moves keys then.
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
	if err != nil {
		what += ": " + err.Error()
	}
	w.journal.Note("operator", "command", what)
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
	n.world.journal.Note("faults", "disruption", fmt.Sprint(what, " for ", lasts.Round(time.Millisecond)))
	n.running.Go(func() {
		time.Sleep(lasts)
		for _, heal := range slices.Backward(heals) {
			heal()
		}
		n.world.journal.Note("faults", "healed", "no longer "+what)
	})
}

// restart takes hosts down in the given way for a while, unless one is down already.
func (n *nemesis) restart(event string, hosts []string, lasts time.Duration, stop func()) {
	w := n.world
	n.mu.Lock()
	defer n.mu.Unlock()
	if slices.ContainsFunc(hosts, func(host string) bool { return n.down[host] }) {
		return
	}
	for _, host := range hosts {
		n.down[host] = true
	}
	n.running.Go(func() {
		w.journal.Note("faults", "stopping", fmt.Sprint(event, " of ", hosts, " begins"))
		stop()
		time.Sleep(lasts)
		if !assert.NoError(w.t, atOnce(hosts, w.tryStart), "starting %s", hosts) {
			return // They stay down, so no other fault meets a program that is not there.
		}
		w.journal.Note("faults", event, fmt.Sprint(event, " of ", hosts, " is over"))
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

// crowd starts several servers at once, gives them keys, and stops them all at once.
func (n *nemesis) crowd(random *rand.Rand) {
	w := n.world
	var hosts []string
	for i := range 3 + random.IntN(6) {
		hosts = append(hosts, fmt.Sprint("crowd", i))
	}
	assert.NoError(w.t, atOnce(hosts, w.tryStart))
	_ = w.admin.Balance(w.within(2 * time.Second)) // It may well time out.
	time.Sleep(upTo(random, 2*time.Second))
	assert.NoError(w.t, atOnce(hosts, w.shutDown))
	w.journal.Note("faults", "crowd", fmt.Sprint(hosts, " came and went"))
}

// forceOutUnheardLeavers does what status asks of an operator. A server with no keys
// exits even if it cannot tell the controller, and so stays a member.
func (w *world) forceOutUnheardLeavers() {
	for _, s := range w.status().Servers {
		if host := strings.TrimSuffix(s.Name, ":1"); strings.HasPrefix(host, "crowd") {
			assert.Positive(w.t, w.journal.Count(host, "left-unheard"), "%s is still listed", host)
			assert.NoError(w.t, w.admin.ForceLeave(w.within(time.Minute), s.Name))
		}
	}
}

// flood writes faster than slowLinkRate, to keys that are not in the history.
func (n *nemesis) flood(random *rand.Rand, c *client.ShardKvClient) {
	value := strings.Repeat("v", slowLinkRate/8)
	for time.Now().Before(n.until) {
		_ = c.Put(n.world.within(20*time.Second), fmt.Sprint(pick(random, bounds), "-flood", random.IntN(4)), value) // It may well time out.
		time.Sleep(time.Millisecond)
	}
}

const slowLinkRate = 256 << 10 // bytes a second

// withSlowLinks adds to a rule that chunks take their time, one after another.
func withSlowLinks(bytesPerSecond int, rule simnet.Rule) simnet.Rule {
	busyUntil := map[[2]string]time.Time{}
	return func(packet simnet.Packet) (fate simnet.Fate) {
		if rule != nil {
			fate = rule(packet)
		}
		if request[*protocol.Chunk](packet) {
			link := [2]string{packet.From, packet.To}
			size := protocol.Body{Message: packet.Request}.Size()
			wait := max(0, time.Until(busyUntil[link])) + time.Duration(size)*time.Second/time.Duration(bytesPerSecond)
			busyUntil[link] = time.Now().Add(wait)
			fate.Delay += wait
		}
		return fate
	}
}
