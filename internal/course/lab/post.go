package lab

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"shardkv/internal/rpc"
	"shardkv/internal/sim/simnet"
	"shardkv/internal/sim/trace"
)

// The post holds each message of a call or a move until the learner has decided
// what becomes of it. Routine messages, such as polls that bring no news, just arrive.
type post struct {
	network *simnet.Network
	journal *trace.Journal
	copies  *rpc.Pool
	sending sync.WaitGroup
	cuts    map[link]func() // how to mend each

	mu       sync.Mutex
	inFlight []*Message // oldest first
	counts   map[string]int
}

// A Message is in flight.
type Message struct {
	trace.Message
	// ID counts the messages of one kind between two hosts. So it names the same
	// message in a run that differs only a little, as when a rule is put back.
	ID      string `json:"id"`
	Delayed bool   `json:"delayed"` // A step passes over it.
	Blocked bool   `json:"blocked"` // by a cut link
	// A stray is a request whose reply nobody waits for. It is a copy, or its
	// sender has given up on the connection.
	Stray bool `json:"stray"`

	packet  simnet.Packet
	release chan struct{}
}

// A link is two hosts, in byte order.
type link [2]string

func linkOf(a, b string) link { return link{min(a, b), max(a, b)} }

func newPost(network *simnet.Network, journal *trace.Journal) *post {
	p := &post{network: network, journal: journal, copies: rpc.NewPool(network.Host(trace.CopyHost)), cuts: map[link]func(){}, counts: map[string]int{}}
	network.SetRule(p.hold)
	return p
}

func (p *post) close() {
	p.copies.Close()
	p.sending.Wait()
}

func (p *post) hold(packet simnet.Packet) simnet.Fate {
	if trace.IsRoutine(packet) || packet.From == trace.CopyHost || packet.To == trace.CopyHost {
		return simnet.Fate{}
	}
	m := &Message{Message: trace.Describe(packet), packet: packet, release: make(chan struct{})}
	m.Text = withoutPorts.Replace(m.Text)
	p.add(m)
	return simnet.Fate{Hold: m.release}
}

func (p *post) add(m *Message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	series := fmt.Sprintf("%s-%s-%s", m.From, m.To, m.Kind)
	p.counts[series]++
	m.ID = fmt.Sprintf("%s-%d", series, p.counts[series])
	p.inFlight = append(p.inFlight, m)
}

// current returns the messages that can still arrive, brought up to date.
func (p *post) current() []*Message {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.inFlight = slices.DeleteFunc(p.inFlight, func(m *Message) bool { return m.IsReply && m.packet.Broken() })
	for _, m := range p.inFlight {
		m.Stray = m.Stray || m.packet.Broken()
		m.Blocked = p.cuts[linkOf(m.From, m.To)] != nil
	}
	return slices.Clone(p.inFlight)
}

func (p *post) remove(m *Message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.inFlight = slices.DeleteFunc(p.inFlight, func(other *Message) bool { return other == m })
}

func (p *post) list() (messages []Message) {
	for _, m := range p.current() {
		messages = append(messages, *m)
	}
	return messages
}

func isReady(m *Message) bool { return !m.Delayed && !m.Blocked }

func (p *post) canDeliver() bool { return slices.ContainsFunc(p.current(), isReady) }

func (p *post) deliverOldest() bool {
	for _, m := range p.current() {
		if isReady(m) {
			p.deliver(m)
			return true
		}
	}
	return false
}

// mostInFlight bounds what the learner can pile up by repeating.
const mostInFlight = 50

// handle does what the learner asks to one message.
func (p *post) handle(verb, id string) error {
	inFlight := p.current()
	i := slices.IndexFunc(inFlight, func(m *Message) bool { return m.ID == id })
	if i < 0 {
		return fmt.Errorf("message %.40q is not in flight", id)
	}
	m := inFlight[i]
	note := func(what string) {
		p.journal.Note(m.From, "fault", fmt.Sprintf("%s, on its way to %s: %s", what, m.To, m.Text))
	}
	switch verb {
	case "deliver":
		if m.Blocked {
			return errors.New("its link is cut")
		}
		p.deliver(m)
	case "delay":
		m.Delayed = true
		note("delayed")
	case "resume":
		m.Delayed = false
	case "drop":
		note("dropped")
		p.remove(m)
		if !m.Stray {
			m.packet.Break() // This is the only way in which TCP loses a message.
		}
	case "repeat":
		if m.IsReply {
			return errors.New("a connection ignores a second reply; repeat a request")
		}
		if len(inFlight) >= mostInFlight {
			return fmt.Errorf("%d messages are in flight; deliver or drop some first", len(inFlight))
		}
		note("repeated")
		p.add(&Message{Message: m.Message, Delayed: true, Stray: true, packet: m.packet})
	default:
		return fmt.Errorf("%.40q is not an action", verb)
	}
	return nil
}

func (p *post) deliver(m *Message) {
	p.remove(m)
	if !m.Stray {
		close(m.release)
		return
	}
	p.sending.Go(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		_, _ = p.copies.CallAddress(ctx, address(m.To), m.packet.Request) // The journal sees how that went.
	})
}

// switchLink cuts a link in both directions, or mends it.
func (p *post) switchLink(a, b string, cut bool) error {
	hosts := slices.Concat([]string{controllerHost}, serverHosts, clientHosts)
	between := linkOf(a, b)
	switch {
	case a == b || !slices.Contains(hosts, a) || !slices.Contains(hosts, b):
		return errors.New("a link joins two different hosts")
	case cut && p.cuts[between] != nil:
		return errors.New("that link is cut already")
	case cut:
		there, back := p.network.Block(a, b), p.network.Block(b, a)
		p.cuts[between] = func() {
			there()
			back()
		}
		p.journal.Note(a, "fault", "the link to "+b+" is cut")
	case p.cuts[between] == nil:
		return errors.New("that link is not cut")
	default:
		p.mend(between)
	}
	return nil
}

func (p *post) mend(between link) {
	p.cuts[between]()
	delete(p.cuts, between)
	p.journal.Note(between[0], "mended", "the link to "+between[1]+" is mended")
}

// mendAll also ends every delay.
func (p *post) mendAll() {
	for _, between := range p.cutLinks() {
		p.mend(between)
	}
	for _, m := range p.current() {
		m.Delayed = false
	}
}

func (p *post) cutLinks() []link {
	return slices.SortedFunc(maps.Keys(p.cuts), func(a, b link) int { return slices.Compare(a[:], b[:]) })
}
