package raftlog

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

const (
	peerQueueLength = 512
	redialPause     = tickInterval
	// A dead leader's last messages may be read after its connection has broken, and
	// make it the leader again. So the next few failed dials count as news too.
	suspicionsPerBreak = 4
)

// A peer is another member. One goroutine carries our appends to it, and another
// everything else. Raft repeats whatever matters, so any message may be dropped.
type peer struct {
	protocol.Member
	queue, appends chan *raftpb.Message
	undelivered    atomic.Int64    // appends
	lastAppend     [2]uint64       // its term and index; only the loop uses this
	lastCommit     uint64          // in an append; only the loop uses this
	held           *raftpb.Message // only the loop uses this
	up             atomic.Bool
	ofOtherGroup   bool   // it says that it is of another group; only the loop uses this
	suspicions     int    // still to be raised; only the loop uses this
	goal           uint64 // the index that it must reach to have caught up; only the loop uses this
	goalSetAt      time.Time
	forget         context.CancelFunc
}

// addPeer starts a peer for member, unless there is one.
func (n *node) addPeer(member protocol.Member) {
	if member.ID == n.id || n.peers[member.ID] != nil {
		return
	}
	ctx, forget := context.WithCancel(n.life)
	p := &peer{Member: member, queue: make(chan *raftpb.Message, peerQueueLength), appends: make(chan *raftpb.Message, peerQueueLength), forget: forget}
	n.peers[member.ID] = p
	envelope := n.envelope(member.ID)
	n.running.Go(func() { n.sendMessages(ctx, p, envelope) })
	n.running.Go(func() { n.sendAppends(ctx, p, envelope) })
}

// movePeer is addPeer for a member that may have a new address.
func (n *node) movePeer(member protocol.Member) {
	if p := n.peers[member.ID]; p != nil && p.Address != member.Address {
		p.forget()
		delete(n.peers, member.ID)
	}
	n.addPeer(member)
}

// askIfExpelled is for a member that has applied its own removal. It may stop only once
// another member knows of that too: until then, the others may need its vote to find out.
func (n *node) askIfExpelled() {
	if !slices.Contains(n.roster.Removed, n.id) {
		return
	}
	for _, p := range n.peers {
		select {
		case p.queue <- nil: // This sends an empty batch.
		default:
		}
	}
}

func (n *node) envelope(to uint64) protocol.RaftBatch {
	return protocol.RaftBatch{Group: n.identity.GroupID, From: protocol.Member{ID: n.id, Address: n.Address}, To: to}
}

func (n *node) addressOf(id uint64) string {
	if id == n.id {
		return n.Address
	}
	if p := n.peers[id]; p != nil {
		return p.Address
	}
	return ""
}

func (n *node) send(messages []*raftpb.Message, wanted func(*raftpb.Message) bool) {
	for _, m := range messages {
		switch p := n.peers[m.GetTo()]; {
		case p == nil || !wanted(m):
		case m.GetType() == raftpb.MsgSnap:
			n.sendSnapshot(p, m)
		case m.GetType() == raftpb.MsgApp:
			p.sendOrHold(m)
		default:
			select {
			case p.queue <- m:
			default:
			}
		}
	}
}

// sendOrHold keeps back an append whose only news is the commit index. Under
// load the next one soon replaces it, and otherwise it goes at the next tick.
func (p *peer) sendOrHold(m *raftpb.Message) {
	if len(m.GetEntries()) == 0 && m.GetCommit() > p.lastCommit {
		p.held = m
	} else {
		p.held = nil
		p.sendAppend(m)
	}
	p.lastCommit = m.GetCommit()
}

func (n *node) sendHeldAppends() {
	for _, p := range n.peers {
		if p.held != nil {
			p.sendAppend(p.held)
			p.held = nil
		}
	}
}

// sendAppend drops a repeat of entries that are still on their way. While Raft
// probes a follower it repeats them at every heartbeat, however large they are.
func (p *peer) sendAppend(m *raftpb.Message) {
	this := [2]uint64{m.GetTerm(), m.GetIndex()}
	if len(m.GetEntries()) > 0 {
		if this == p.lastAppend && p.undelivered.Load() > 0 {
			return
		}
		p.lastAppend = this
	}
	if len(p.appends) < cap(p.appends) {
		p.undelivered.Add(1)
		p.appends <- m
	}
}

func (l *raftLog) sendAppends(ctx context.Context, p *peer, envelope protocol.RaftBatch) {
	for {
		select {
		case first := <-p.appends:
			batch := fillBatch(first, p.appends)
			if deliver(ctx, l.bulk, p.Address, envelope, batch) != nil {
				for len(p.appends) > 0 {
					batch = append(batch, <-p.appends)
				}
				_ = l.post(ctx, func() { l.node.raft.ReportUnreachable(p.ID) })
			}
			p.undelivered.Add(-int64(len(batch)))
		case <-ctx.Done():
			return
		}
	}
}

func fillBatch(first *raftpb.Message, queue chan *raftpb.Message) []*raftpb.Message {
	batch := []*raftpb.Message{first}
	size := proto.Size(first)
	for len(queue) > 0 && size < messageBytes {
		batch = append(batch, <-queue)
		size += proto.Size(batch[len(batch)-1])
	}
	return batch
}

func (l *raftLog) sendMessages(ctx context.Context, p *peer, envelope protocol.RaftBatch) {
	for {
		err := l.sendUntilFailure(ctx, p, envelope)
		wasUp := p.up.Swap(false)
		if l.post(ctx, func() { l.node.peerFailed(p, wasUp, err) }) != nil {
			return
		}
		for len(p.queue) > 0 {
			<-p.queue
		}
		if !wasUp && rpc.Sleep(ctx, redialPause) != nil {
			return
		}
	}
}

func (l *raftLog) sendUntilFailure(ctx context.Context, p *peer, envelope protocol.RaftBatch) error {
	broken, err := l.pool.Connect(ctx, p.Address)
	if err != nil {
		return err
	}
	// The first batch is empty, and only proves that the right member is there.
	var batch []*raftpb.Message
	for {
		if err := deliver(ctx, l.pool, p.Address, envelope, batch); err != nil {
			return err
		}
		p.up.Store(true)
		select {
		case first := <-p.queue:
			batch = fillBatch(first, p.queue)
		case <-broken:
			return fmt.Errorf("the connection to %s broke", p.Address)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func deliver(ctx context.Context, pool *rpc.Pool, address string, batch protocol.RaftBatch, messages []*raftpb.Message) error {
	for _, m := range messages {
		if m == nil {
			continue
		}
		data, err := proto.Marshal(m)
		if err != nil {
			return err
		}
		batch.Messages = append(batch.Messages, string(data))
	}
	_, err := pool.CallAddress(ctx, address, &batch)
	return err
}

func (n *node) peerFailed(p *peer, wasUp bool, err error) {
	if n.failure != nil {
		return
	}
	n.raft.ReportUnreachable(p.ID)
	if wasUp {
		p.suspicions = suspicionsPerBreak
	}
	if p.suspicions > 0 {
		p.suspicions--
		n.leaderLost(p.ID)
	}
	p.ofOtherGroup = protocol.Refused(err, protocol.WrongCluster)
	ofOtherGroup := 0
	for _, other := range n.peers {
		if other.ofOtherGroup && !other.up.Load() && hasID(n.roster.Members, other.ID) {
			ofOtherGroup++
		}
	}
	if ofOtherGroup >= n.quorum() {
		n.giveUp(fmt.Errorf("%s belongs to another group than the one at these addresses; start this member with its own directory", n.options.Disk))
	}
	if protocol.Refused(err, protocol.Expelled) {
		n.giveUp(fmt.Errorf("this member has been replaced or removed, so %s is out of date for good; it can be deleted", n.options.Disk))
	}
}

// receive takes in another member's messages.
func (l *raftLog) receive(ctx context.Context, batch *protocol.RaftBatch) error {
	switch v := l.view.Load(); {
	case v.group != 0 && v.group != batch.Group:
		return protocol.Refuse(protocol.WrongCluster, "%s is of another group", l.Address)
	case slices.Contains(v.roster.Removed, batch.From.ID):
		return protocol.Refuse(protocol.Expelled, "the sender has been replaced")
	case batch.To != l.id:
		// This is what keeps an emptied member from voting as its old self.
		return protocol.Refuse(protocol.Busy, "%s is no longer that member", l.Address)
	case v.failed:
		return protocol.Refuse(protocol.Busy, "%s takes no part in its group", l.Address)
	}
	messages := make([]*raftpb.Message, len(batch.Messages))
	for i, data := range batch.Messages {
		m := &raftpb.Message{}
		if err := proto.Unmarshal([]byte(data), m); err != nil {
			return protocol.Refuse(protocol.Invalid, "%v", err)
		}
		messages[i] = m
		if m.GetType() == raftpb.MsgSnap {
			if err := l.fetchSnapshot(ctx, batch, m.GetSnapshot().GetMetadata().GetIndex()); err != nil {
				return err
			}
		}
	}
	return l.post(ctx, func() { l.node.step(batch, messages) })
}

func (n *node) step(batch *protocol.RaftBatch, messages []*raftpb.Message) {
	if n.failure == nil && n.identity.GroupID == 0 {
		n.joinGroup(batch.Group)
	}
	if n.failure != nil || n.identity.GroupID != batch.Group || slices.Contains(n.roster.Removed, batch.From.ID) {
		return
	}
	n.movePeer(batch.From) // A member that has moved may be needed to elect the leader that will log its move.
	for _, m := range messages {
		last, _ := n.storage.LastIndex()
		if m.GetType() == raftpb.MsgHeartbeat && m.GetTerm() >= n.raft.BasicStatus().GetTerm() && m.GetCommit() > last {
			n.giveUp(fmt.Errorf("%s lacks entries that this member had confirmed, so it is an old copy; start the member with an empty directory and --replace %s", n.options.Disk, n.Address))
			return
		}
		_ = n.raft.Step(m) // It fails only for a sender that is no member.
	}
}
