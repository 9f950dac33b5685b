// Package raftlog is a replica.Log on a disk, agreed among a group by etcd's
// raft. A durable server is a group of one.
//
// One goroutine, in loop.go, owns the Raft node and the disk. Everything else
// hands it closures, and reads the view that it publishes.
package raftlog

import (
	"context"
	"encoding/binary"
	"sync"
	"sync/atomic"
	"time"

	"shardkv/internal/durable/wal"
	"shardkv/internal/protocol"
	"shardkv/internal/replica"
	"shardkv/internal/rpc"
	"shardkv/internal/trigger"
)

const (
	// A follower that hears nothing for one to two seconds calls an election.
	// Anything shorter misfires on a loaded machine.
	tickInterval  = 100 * time.Millisecond
	electionTicks = 10

	// checkInterval is how soon a member notices that its files have been deleted.
	checkInterval = 500 * time.Millisecond

	inboxLength   = 1024
	messageBytes  = 1 << 20 // of entries in one append, unless one entry is larger
	inflightBytes = 16 << 20
	handOverLimit = 2 * time.Second

	defaultSnapshotBytes = 16 << 20
)

// Options say where a member keeps its log, and who else is in its group.
type Options struct {
	// Disk stays the caller's to close, after the Log.
	Disk wal.Disk
	// Store, unless it is nil, keeps a server's rows. It is the caller's to close too.
	Store Store
	// Members has every address, this member's too, or none if it is alone. Once
	// the group exists, its own record of its members counts instead.
	Members []string
	// Replace is the address of a dead member whose place this one should take,
	// if its Disk is empty.
	Replace string
	// AddVia has the controller's addresses, in place of Members. If the Disk is empty,
	// this member adds itself to the controller's group, or to the server of its name.
	AddVia []string
	// MovedFrom is the address at which the Disk was last used, if it may now be used at another.
	MovedFrom string
	// SnapshotBytes is the least that the log grows between snapshots.
	SnapshotBytes int
	// OnFailure is told, once, that this member can never take part.
	OnFailure func(error)
}

// Opener returns the function that opens a member's Log.
func Opener(options Options) replica.Opener {
	return func(member replica.Member) (replica.Log, error) {
		l, err := open(options, member)
		if err != nil {
			return nil, err
		}
		return l, nil
	}
}

type raftLog struct {
	replica.Member
	options Options
	id      uint64
	// Raft has connections of its own, so that no client's request is in its way,
	// and two to each member, so that no large entry holds up a heartbeat.
	pool, bulk *rpc.Pool

	node  *node // only the loop may touch it
	inbox chan func()
	view  atomic.Pointer[view]
	news  trigger.Signal // the view's event or leading has changed

	lastProposal atomic.Uint64
	fetching     atomic.Bool
	offers       offers

	life    context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
}

// A view is what the loop last published. It never changes.
type view struct {
	event  protocol.Event
	health protocol.Health
	roster protocol.Roster
	group  uint64
	failed bool
	alone  bool
	// leading is set while this member leads and has applied all that its
	// predecessors committed, and ends when it no longer leads.
	leading context.Context
}

// An answer is what a waiting caller gets from the loop.
type answer struct {
	reply protocol.Message
	err   error
}

// ask runs act in the loop, and waits for the answer that it arranges. If ctx
// ends first, act may still run.
func (l *raftLog) ask(ctx context.Context, act func(answers chan<- answer)) (protocol.Message, error) {
	answers := make(chan answer, 1)
	if err := l.post(ctx, func() { act(answers) }); err != nil {
		return nil, err
	}
	select {
	case a := <-answers:
		return a.reply, a.err
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-l.life.Done():
		return nil, protocol.Refuse(protocol.Uncertain, "%s is stopping", l.Address)
	}
}

// post has the loop run act.
func (l *raftLog) post(ctx context.Context, act func()) error {
	if ctx.Err() == nil {
		select {
		case l.inbox <- act:
			return nil
		default: // Only now ask for ctx.Done, which costs a connection's reader a goroutine.
		}
		select {
		case l.inbox <- act:
			return nil
		case <-ctx.Done():
		case <-l.life.Done():
		}
	}
	return protocol.Refuse(protocol.Busy, "%s is stopping, or ran out of time", l.Address)
}

func (l *raftLog) Start() { l.running.Go(l.node.run) }

func (l *raftLog) Close() {
	l.stop()
	l.pool.Close()
	l.bulk.Close()
	l.running.Wait()
	l.node.storage.dropOverflow()
}

func (l *raftLog) Propose(ctx context.Context, command protocol.Message) (protocol.Message, error) {
	switch command.(type) {
	case *protocol.Write, *protocol.Chunk, *protocol.CommitTxn: // These bring new rows.
		if err := l.awaitStore(ctx, proposalBacklog); err != nil {
			return nil, err
		}
	}
	id := l.lastProposal.Add(1)
	data := protocol.AppendEncoded(binary.BigEndian.AppendUint64(nil, id), command)
	return l.ask(ctx, func(answers chan<- answer) { l.node.propose(id, data, proposal{command, answers}) })
}

func (l *raftLog) Confirm(ctx context.Context) error {
	if l.options.Store != nil {
		// The read that follows may wait for the disk. Asking for Done says so to its
		// connection, which then serves its other requests meanwhile.
		ctx.Done()
	}
	if v := l.view.Load(); v.alone && v.leading != nil {
		return nil // Nobody else can have been elected.
	}
	_, err := l.ask(ctx, l.node.confirm)
	return err
}

func (l *raftLog) Lead(ctx context.Context, job func(context.Context)) {
	for {
		var leading context.Context
		leads := func() bool {
			leading = l.view.Load().leading
			return leading != nil && leading.Err() == nil
		}
		if l.news.Until(ctx, leads) != nil {
			return
		}
		working, cancel := context.WithCancel(leading)
		release := context.AfterFunc(ctx, cancel)
		if ctx.Err() == nil {
			job(working)
		}
		<-working.Done()
		release()
		cancel()
		if ctx.Err() != nil {
			return
		}
	}
}

func (l *raftLog) Handle(ctx context.Context, request protocol.LogRequest) (protocol.Message, error) {
	switch r := request.(type) {
	case *protocol.Watch:
		return replica.Publish(ctx, r, &l.news, func() protocol.Event { return l.view.Load().event }), nil
	case *protocol.Hello:
		v := l.view.Load()
		info := &protocol.MemberInfo{Role: roleOnRing(l.Role, l.FixedConfig), Name: l.Name, ID: l.id, Group: v.group, Members: l.options.Members, Roster: v.roster}
		if rpc.CallerVersion(ctx) > protocol.Version1 {
			info.Settings, _ = l.settings()
		}
		return info, nil
	case *protocol.RaftBatch:
		return &protocol.Done{}, l.receive(ctx, r)
	case *protocol.FetchSnapshot:
		return l.snapshotPiece(r)
	case *protocol.Replace:
		return l.ask(ctx, func(answers chan<- answer) { answers <- answer{&protocol.Done{}, l.node.replace(r)} })
	case *protocol.AddMember:
		return l.ask(ctx, func(answers chan<- answer) { answers <- answer{&protocol.Done{}, l.node.add(r)} })
	case *protocol.RemoveMember:
		return l.handleRemove(ctx, r.Member)
	case *protocol.WatchMembers:
		return l.watchMembers(ctx, r)
	}
	return nil, protocol.Refuse(protocol.Invalid, "%T is no request for a log", request)
}

func (l *raftLog) Health() protocol.Health { return l.view.Load().health }

func (l *raftLog) Durable() bool { return true }

func (l *raftLog) HandOver(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, handOverLimit)
	defer cancel()
	if _, err := l.ask(ctx, func(answers chan<- answer) { answers <- answer{err: l.node.handOver()} }); err != nil {
		return
	}
	_ = l.news.Until(ctx, func() bool {
		leader := l.view.Load().event.Leader
		return leader != "" && leader != l.Address
	})
}

func (l *raftLog) settings() (description string, chosen bool) {
	if l.Settings == nil {
		return "", false
	}
	return l.Settings()
}
