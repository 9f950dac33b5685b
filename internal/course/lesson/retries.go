package lesson

import (
	"context"
	"fmt"
	stdnet "net"
	"slices"
	"sync/atomic"

	"shardkv/common"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
	"shardkv/net"
	"shardkv/server"
	"shardkv/shardcontroller"
)

var retries = Lesson{
	Name: "retries", Question: "If the reply to a write is lost, is it safe to send it again?",
	read: "server/dedup.go", toSee: "where a server remembers what each ticket did",
	script: func(s *stage) handOver {
		s.say(`A client sends a write, and the connection breaks. Either the write was lost or
			only its reply was, and the client cannot tell which. If it gives up, the write
			may never happen. If it sends it again, it may happen twice.`)
		w := &wiretap{cluster: s.startCluster(shardcontroller.Options{})}
		w.add("ant", server.Options{Network: &w.cable, Around: w.listenAt("ant")})
		w.add("bee", server.Options{Around: w.listenAt("bee")})
		w.run("move ant 0 Z")
		w.settle()
		w.drawKeys()
		s.say("In each step we cut ant's connections after it applies a write, before it replies.")
		w.withoutTickets()
		w.withTickets()
		w.acrossAMove()
		return handOver{w.running, "No more replies will be lost. A command that you type twice gets two tickets: does it count twice?", []string{
			"append plum x", "append plum x", "get plum",
		}}
	},
}

func (w *wiretap) withoutTickets() {
	w.step("A server that cannot recognize a retry")
	w.say("First we disguise the retry, so that it looks like a new write.")
	p := w.predictValue("fig")
	w.appendOnce("fig", mishap{disguise: true}, protocol.FirstTime)
	w.expect("get fig", "Got value: xx")
	p.turnedOut("xx")
	w.say(`One append, two x's. Had it been a payment, you would have paid twice. Nor is
		put safe: a late retry can overwrite somebody's newer value.`)
}

func (w *wiretap) withTickets() {
	w.step("Tickets and receipts")
	w.say(`So each write carries a ticket: a random name for the caller, and a number that
		goes up with each new write. A retry carries the same ticket. This time, no disguise.`)
	p := w.predictValue("kiwi")
	w.appendOnce("kiwi", mishap{}, protocol.OwnRecord)
	w.expect("get kiwi", "Got value: x")
	p.turnedOut("x")
	w.say(`With the write, ant stored a receipt: the ticket and the answer. The retry got
		that answer and changed nothing. A caller sends one write at a time, so its
		latest receipt is the only one worth keeping.`)
	w.say(`The usual names, which the code uses too, are "request ID" for a ticket and
		"deduplication record" for a receipt.`)
}

func (w *wiretap) acrossAMove() {
	w.step("The key moves before the retry")
	w.say("Now the retry will reach bee, which never saw the first attempt.")
	p := w.predictValue("plum")
	w.appendOnce("plum", mishap{moveAway: true}, protocol.InheritedRecord)
	w.expect("get plum", "Got value: x")
	w.drawKeys()
	p.turnedOut("x")
	w.say(`One x, because receipts move with the keys. A network cannot promise to deliver a
		write exactly once. But retry until answered, ignore repeats, and it takes effect
		exactly once.`)
}

func (w *wiretap) predictValue(key string) *prediction {
	return w.predict(fmt.Sprintf("We append one x to the new key %s, and the reply is lost. What is its value afterwards?", key), "x", "xx", "it has none")
}

// A wiretap reports the writes that its cluster answers, and loses replies.
type wiretap struct {
	*cluster
	cable   cable
	episode atomic.Pointer[episode]
}

// A mishap is what else happens when a reply is lost.
type mishap struct{ disguise, moveAway bool }

// An episode is the attempts at one write.
type episode struct {
	mishap
	events  list[string]
	answers list[protocol.Replay]
}

// appendOnce types an append whose first reply is lost, and checks how the retry is answered.
func (w *wiretap) appendOnce(key string, m mishap, retry protocol.Replay) {
	e := &episode{mishap: m}
	w.episode.Store(e)
	w.run("append %s x", key)
	w.episode.Store(nil)
	for _, event := range e.events.all() {
		w.show("[%s]", event)
	}
	w.check(slices.Equal(e.answers.all(), []protocol.Replay{protocol.FirstTime, retry}), "the retry would be met as the text says")
}

var answers = map[protocol.Replay]string{
	protocol.FirstTime:       "applies it",
	protocol.OwnRecord:       "answers from its receipt",
	protocol.InheritedRecord: "answers from a receipt that came with the move",
}

func (w *wiretap) listenAt(name string) rpc.Middleware {
	return func(next rpc.Handler) rpc.Handler {
		return func(ctx context.Context, request protocol.Message) (protocol.Message, error) {
			write, isWrite := request.(*protocol.Write)
			e := w.episode.Load()
			if !isWrite || e == nil {
				return next(ctx, request)
			}
			what := fmt.Sprintf("ticket %04x/%d", write.RequestID.Caller>>48, write.RequestID.Seq)
			if e.disguise {
				write.RequestID.Caller, what = protocol.NewID(), "a write"
			}
			results, err := protocol.Expect[*protocol.Results](next(ctx, write))
			if err != nil {
				e.events.add(fmt.Sprintf("%s gets %s, and turns it away", name, what))
				return nil, err
			}
			e.events.add(fmt.Sprintf("%s gets %s, and %s", name, what, answers[results.Replay]))
			e.answers.add(results.Replay)
			if len(e.answers.all()) == 1 {
				w.loseReply(ctx, e)
			}
			return results, nil
		}
	}
}

func (w *wiretap) loseReply(ctx context.Context, e *episode) {
	if e.moveAway {
		shard, err := common.NewShard("M", "Z")
		if kv := w.running.Client; err == nil && kv.Move(ctx, "bee", shard) == nil && kv.Wait(ctx) == nil {
			e.events.add(fmt.Sprintf("the range %s moves to bee", shard))
		}
	}
	e.events.add("the reply is lost, so the client sends the write again")
	for _, conn := range w.cable.accepted.all() {
		conn.Close()
	}
}

// A cable is a server's network. It keeps hold of the connections, to cut them.
type cable struct {
	net.TCP
	stdnet.Listener
	accepted list[stdnet.Conn]
}

func (c *cable) Listen(address string) (_ stdnet.Listener, err error) {
	c.Listener, err = c.TCP.Listen(address)
	return c, err
}

func (c *cable) Accept() (stdnet.Conn, error) {
	conn, err := c.Listener.Accept()
	if err == nil {
		c.accepted.add(conn)
	}
	return conn, err
}
