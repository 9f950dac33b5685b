package lesson

import (
	"context"
	"sync/atomic"

	"shardkv/client"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
	"shardkv/server"
	"shardkv/shardcontroller"
)

var transactions = Lesson{
	Name: "transactions", Question: "How can two servers change two keys as one?",
	read: "internal/ext/txn/txn.go", toSee: "where the steps and their invariants are",
	script: func(s *stage) handOver {
		s.say(`A shop keeps a customer's credit at one server, and the order at another. To sell,
			it must take the money and make the order. It can crash at any moment.`)
		b := &shop{cluster: s.startCluster(shardcontroller.Options{})}
		b.add("ant", server.Options{Around: b.tap})
		b.add("bee", server.Options{Around: b.tap})
		b.run("move ant 0 M")
		b.run("move bee N Z")
		b.settle()
		b.twoWrites()
		b.crashBeforeCommit()
		b.crashAfterCommit()
		b.lateMessages()
		return handOver{b.running, "No more messages will be lost. Write a transaction of your own, and abort it. Is anything left?", []string{
			"begin", "put credit 0", "put order everything", "abort", "multiget credit order",
		}}
	},
}

// A shop is a cluster whose client can be made to die after a chosen message.
type shop struct {
	*cluster
	sale atomic.Pointer[sale]
}

// A sale is one transaction, as the servers see it.
type sale struct {
	diesBefore func(protocol.Message) bool
	dead       atomic.Bool
	locks      list[*protocol.LockKeys]
	finishes   list[*protocol.FinishTxn]
}

// tap keeps copies of a sale's messages, and loses all from the one that its client dies before.
func (b *shop) tap(next rpc.Handler) rpc.Handler {
	return func(ctx context.Context, request protocol.Message) (protocol.Message, error) {
		s := b.sale.Load()
		if s == nil {
			return next(ctx, request)
		}
		if s.diesBefore(request) {
			s.dead.Store(true)
		}
		if _, isTxn := request.(protocol.TxnRequest); isTxn && s.dead.Load() {
			return nil, protocol.Refuse(protocol.Invalid, "the client has died")
		}
		switch r := request.(type) {
		case *protocol.LockKeys:
			s.locks.add(new(*r))
		case *protocol.FinishTxn:
			s.finishes.add(new(*r))
		}
		return next(ctx, request)
	}
}

// sell takes 30 of the credit and makes an order, on a client of its own.
func (b *shop) sell(order string, diesBefore func(protocol.Message) bool) *sale {
	s := &sale{diesBefore: diesBefore}
	if !b.ok(nil) {
		return s
	}
	seller, err := client.Dial(b.ctx, b.running.Addr())
	if !b.ok(err) {
		return s
	}
	b.sale.Store(s)
	defer b.sale.Store(nil)
	defer seller.Close() // It waits for what the client does in the background.
	err = seller.Transact(b.ctx, func(tx *client.Tx) error {
		tx.Put("credit", "70")
		tx.Put("order", order)
		return nil
	})
	b.show("[the shop sets credit to 70 and order to %s, in one transaction]", order)
	if err == nil {
		b.show("[it is told that the transaction has committed]")
	}
	return s
}

func is[M protocol.Message](message protocol.Message) bool {
	_, matches := message.(M)
	return matches
}

func (b *shop) reset() { b.run("multiput credit 100 order none") }

func (b *shop) predictBoth(situation string) *prediction {
	return b.predict(situation+" What are credit and order afterwards?", "100 and none", "70 and none", "70 and tea")
}

func (b *shop) twoWrites() {
	b.step("Two writes")
	b.reset()
	b.drawKeys()
	b.run("put credit 70")
	b.show("[the shop crashes before it can put the order]")
	b.expect("multiget credit order", "Got values: 70 none")
	b.say(`The customer has paid for nothing. Making the order first is no better: then the
		tea is free. Two servers never write in the same instant.`)
}

func (b *shop) crashBeforeCommit() {
	b.step("One record decides")
	b.say(`So a transaction first locks its keys, and changes nothing. The server of its smallest
		key, here ant, also keeps a record that says "pending". One write to that record
		commits the whole transaction. This is called two-phase commit.`)
	b.reset()
	p := b.predictBoth("The shop locks both keys, and dies before it commits.")
	s := b.sell("tea", is[*protocol.CommitTxn])
	b.check(len(s.locks.all()) == 2 && s.dead.Load(), "the shop would die with both keys locked")
	b.show("[the shop has died, with both keys locked]")
	b.expect("multiget credit order", "Got values: 100 none")
	p.turnedOut("100 and none")
	b.say(`That read waited. After two seconds of silence ant deleted the record, so the
		transaction can never commit. bee asked ant, heard "no record", and dropped its lock.`)
}

func (b *shop) crashAfterCommit() {
	b.step("Why bee must ask")
	b.say("Could bee not just drop an old lock by itself? To bee, this next case looks exactly the same.")
	p := b.predictBoth("The shop commits at ant, and dies before it tells bee.")
	s := b.sell("tea", is[*protocol.FinishTxn])
	b.check(s.dead.Load(), "the shop would die before it finished")
	b.show("[the shop has died, and bee still has only a lock]")
	b.expect("multiget credit order", "Got values: 70 tea")
	p.turnedOut("70 and tea")
	b.say(`The committed record has the writes, so ant finished the job. Only the record can tell
		the two cases apart. That has a price: while ant is down, bee's locked key is unavailable.`)
}

func (b *shop) lateMessages() {
	b.step("Stamps")
	b.reset()
	s := b.sell("tea", func(protocol.Message) bool { return false })
	b.run("put order delivered")
	p := b.predict("Late copies of that transaction's Lock and Finish now reach bee. What is the order afterwards?", "delivered", "tea")
	b.check(len(s.locks.all()) == 2 && len(s.finishes.all()) == 1, "bee would get one Lock and one Finish")
	if b.err != nil {
		return
	}
	pool := rpc.NewPool(nil)
	defer pool.Close()
	bee := b.running.Members[1].Addr()
	lock, finish := s.locks.all()[1], s.finishes.all()[0]
	locked, err := protocol.Expect[*protocol.Locked](pool.CallAddress(b.ctx, bee, lock))
	if !b.ok(err) {
		return
	}
	b.show("[the late Lock locks order again, and bee gives that lock the stamp %04x]", locked.Keys[0].Stamp>>48)
	_, err = pool.CallAddress(b.ctx, bee, finish)
	b.ok(err)
	b.show("[the late Finish is for the lock with the stamp %04x]", finish.Keys[0].Stamp>>48)
	b.expect("get order", "Got value: delivered")
	p.turnedOut("delivered")
	b.say(`A server gives each lock a stamp that it never uses again, and a write is made only
		under the very lock that it was committed with. Two of the lab's puzzles take the
		record and the stamps away.`)
}
