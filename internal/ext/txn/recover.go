package txn

import (
	"context"
	"sync"
	"time"

	"shardkv/internal/ext"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// This file ends the transactions whose clients have died. A live client does all
// of this itself, and sooner.

const (
	// A home aborts or finishes a transaction whose client has been silent for this long.
	recordTimeout = 2 * time.Second
	// A server asks about a lock that is this old.
	lockTimeout = time.Second

	recoveryInterval = 250 * time.Millisecond
	askTimeout       = time.Second
	finishTimeout    = 30 * time.Second // The writes may be large.
)

func (t *Transactions) lead(ctx context.Context) {
	if t.Cluster == nil {
		return
	}
	peers := newPeers(t.Cluster, t.Network)
	defer peers.pool.Close()
	t.peers.Store(peers)
	defer t.peers.Store(nil)

	// Each transaction has its own goroutine, so a server that is down delays only its own.
	var running sync.WaitGroup
	defer running.Wait()
	var busy sync.Map
	for rpc.Sleep(ctx, recoveryInterval) == nil {
		for name, job := range t.overdueJobs(peers) {
			if _, isBusy := busy.LoadOrStore(name, true); !isBusy {
				running.Go(func() {
					defer busy.Delete(name)
					job(ctx)
				})
			}
		}
	}
}

type jobName struct {
	txn      protocol.Txn
	isRecord bool
}

// overdueJobs looks only at what is served here. Staged rows are the sender's business.
func (t *Transactions) overdueJobs(peers *peers) map[jobName]func(context.Context) {
	jobs := map[jobName]func(context.Context){}
	oldLocks := map[protocol.Txn][]*lock{}
	t.host.View(func(s ext.State) {
		for _, l := range t.locks {
			if time.Since(l.since) > lockTimeout && s.CheckServed(l.key) == nil {
				oldLocks[l.Txn] = append(oldLocks[l.Txn], l)
			}
		}
		for id, r := range t.records {
			if time.Since(*r.heardAt.Load()) > recordTimeout && s.CheckServed(id.Key) == nil {
				txn := protocol.Txn{Home: s.Config().Placement.Key(id.Key), Column: id.Column, Stamp: r.stamp}
				jobs[jobName{txn, true}] = func(ctx context.Context) { t.takeOver(ctx, peers, txn) }
			}
		}
	})
	for txn, locks := range oldLocks {
		jobs[jobName{txn, false}] = func(ctx context.Context) { t.releaseIfOver(ctx, peers, locks, txn, false) }
	}
	return jobs
}

// takeOver aborts a pending transaction, or finishes a committed one. If that
// fails, it is tried again later.
func (t *Transactions) takeOver(ctx context.Context, peers *peers, txn protocol.Txn) {
	var row protocol.Row
	var err error
	t.host.View(func(s ext.State) { row, _, err = s.Store().Get(recordID(s, txn)) })
	if err != nil || row.Tag != txn.Stamp {
		return
	}
	if row.Value == "" {
		t.Logger.Debug("aborting a transaction whose client is silent", "event", "txn-abandoned")
		_, _ = t.endHere(ctx, &protocol.EndTxn{Txn: txn})
		return
	}
	writes, err := protocol.Expect[*protocol.FinishTxn](protocol.Decode([]byte(row.Value)))
	if err == nil && peers.finish(ctx, writes) == nil {
		t.Logger.Debug("finished a transaction whose client is silent", "event", "txn-recovered")
		_, _ = t.endHere(ctx, &protocol.EndTxn{Txn: txn, Forget: true})
	}
}

// releaseIfOver asks a transaction's home about it, and with wound, to abort it. If
// there is then no record, it drops those of the locks that are the transaction's.
// On any other answer, or none, they stay.
func (t *Transactions) releaseIfOver(ctx context.Context, peers *peers, locks []*lock, txn protocol.Txn, wound bool) {
	if state, err := peers.ask(ctx, txn, wound); err != nil || state != protocol.NoRecord {
		return
	}
	unlock := &protocol.FinishTxn{}
	t.host.View(func(s ext.State) {
		for _, l := range locks {
			if l.Txn == txn && s.CheckServed(l.key) == nil {
				unlock.Keys = append(unlock.Keys, protocol.TxnKey{Key: s.Config().Placement.Key(l.key), Stamp: l.stamp})
			}
		}
	})
	if len(unlock.Keys) > 0 {
		_, _ = t.finishHere(ctx, unlock)
	}
}
