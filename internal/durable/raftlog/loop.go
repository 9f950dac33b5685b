package raftlog

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"shardkv/internal/durable/wal"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// A node is the part of a Log that belongs to its loop.
type node struct {
	*raftLog
	raft     *raft.RawNode
	storage  *entryLog // the log since about the last snapshot
	identity wal.Identity
	format   uint64 // The disk has at least this one.
	hard     wal.HardState
	roster   protocol.Roster
	peers    map[uint64]*peer

	applied, appliedTerm uint64
	snapshots            snapshots
	failure              error // once set, Raft is never stepped again

	batch   []*raftpb.Entry
	waiting map[uint64]proposal
	reads   reads

	leadingTerm   uint64 // 0 unless this member leads
	leading       context.Context
	stopLeading   context.CancelFunc
	earlyElection earlyElection
}

type proposal struct {
	command protocol.Message
	answers chan<- answer
}

func (n *node) run() {
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	checks := time.NewTicker(checkInterval)
	defer checks.Stop()
	n.enter()
	for {
		if err := n.work(); err != nil {
			n.stopOnFailure(err)
		}
		select {
		case act := <-n.inbox:
			// Whatever arrived during the last sync shares the next one.
			act()
			for len(n.inbox) > 0 && len(n.batch) < inboxLength {
				act = <-n.inbox
				act()
			}
		case <-ticker.C:
			if n.failure == nil {
				n.raft.Tick()
				n.sendHeldAppends()
				n.tendRoster()
				n.askIfExpelled()
				n.publish()
			}
		case <-checks.C:
			n.checkDisk()
		case <-n.earlyElection.due:
			n.campaignEarly()
		case <-n.life.Done():
			return
		}
	}
}

// work does all that Raft has asked for.
func (n *node) work() error {
	for n.failure == nil {
		n.submitProposals()
		n.submitReads()
		if !n.raft.HasReady() {
			break
		}
		ready := n.raft.Ready()
		if err := n.handle(ready); err != nil {
			return err
		}
		n.raft.Advance(ready)
		n.releaseReads()
		n.noticeLeader(ready.SoftState != nil || ready.HardState != nil && ready.GetTerm() != n.view.Load().event.Term)
		n.snapshotIfDue()
		_ = n.awaitStore(n.life, loopBacklog) // It fails only when the member stops.
	}
	return nil
}

func (n *node) handle(ready raft.Ready) error {
	if !raft.IsEmptyHardState(ready.HardState) {
		n.hard = wal.HardState{Term: ready.GetTerm(), Vote: ready.GetVote(), Commit: ready.GetCommit()}
	}
	// A leader's own disk is one vote like any other, so followers may write
	// while it does. Every other message promises something, and must wait.
	n.send(ready.Messages, fromLeader)
	if !raft.IsEmptySnap(ready.Snapshot) {
		if err := n.install(ready.Snapshot.GetMetadata().GetIndex()); err != nil {
			return err
		}
	}
	// The commit index is usually saved lazily. But a member must not act on a new
	// roster, and then come back from a crash with the old one.
	changesRoster := slices.ContainsFunc(ready.CommittedEntries, isRosterChange)
	if changesRoster {
		if err := n.save(ready.Entries); err != nil {
			return err
		}
		// Until the followers hear of the change, they may be unable to elect a leader without us.
		n.sendHeldAppends()
	}
	// What is committed is on a quorum's disks already.
	if err := n.apply(ready.CommittedEntries); err != nil {
		return err
	}
	n.reads.confirm(ready.ReadStates)
	n.releaseReads()
	if ready.MustSync && !changesRoster {
		if err := n.save(ready.Entries); err != nil {
			return err
		}
	}
	n.send(ready.Messages, func(m *raftpb.Message) bool { return !fromLeader(m) })
	return nil
}

func fromLeader(m *raftpb.Message) bool {
	return m.GetType() == raftpb.MsgApp || m.GetType() == raftpb.MsgHeartbeat
}

func (n *node) save(entries []*raftpb.Entry) error {
	records := make([]wal.Entry, len(entries))
	for i, e := range entries {
		records[i] = wal.Entry{Index: e.GetIndex(), Term: e.GetTerm(), Kind: uint8(e.GetType()), Data: e.GetData()}
	}
	if err := n.outlastShortage(func() error { return n.options.Disk.Append(n.hard, records) }); err != nil {
		return err
	}
	n.snapshots.saves++
	return n.storage.Append(entries)
}

// An entry's data is the proposal's ID, then the command.
const proposalIDBytes = 8

func (n *node) apply(entries []*raftpb.Entry) error {
	for _, e := range entries {
		var err error
		switch {
		case isRosterChange(e):
			if err = n.changeRoster(e.GetData()); err != nil {
				err = n.unreadable(e, err)
			}
		case len(e.GetData()) > proposalIDBytes:
			err = n.applyCommand(e)
		}
		if err != nil {
			return err
		}
		n.applied, n.appliedTerm = e.GetIndex(), e.GetTerm()
		n.snapshots.logBytes += entryBytes(e)
	}
	return nil
}

func (n *node) unreadable(e *raftpb.Entry, cause error) error {
	return fmt.Errorf("cannot read entry %d of %s, which a newer version may have written: %w", e.GetIndex(), n.options.Disk, cause)
}

func (n *node) applyCommand(e *raftpb.Entry) (err error) {
	id := binary.BigEndian.Uint64(e.GetData())
	p, ours := n.waiting[id]
	if !ours {
		if p.command, err = protocol.Decode(e.GetData()[proposalIDBytes:]); err != nil {
			return n.unreadable(e, err)
		}
	}
	reply, err := n.Machine.Apply(p.command)
	if _, refused := errors.AsType[*protocol.Refusal](err); err != nil && !refused {
		// Going on without this entry would leave the member with another state than its group's.
		return fmt.Errorf("cannot apply entry %d of %s: %w", e.GetIndex(), n.options.Disk, err)
	}
	if err := n.raiseFormat(); err != nil {
		return err
	}
	if ours {
		delete(n.waiting, id)
		p.answers <- answer{reply, err}
	}
	return nil
}

// raiseFormat keeps the disk's format in step with the cluster's version. So an
// older program refuses the directory at once, and not halfway through its log.
func (n *node) raiseFormat() error {
	if n.Version == nil || n.Version() <= n.format {
		return nil
	}
	n.format = n.Version()
	return n.outlastShortage(func() error { return n.options.Disk.RaiseFormat(n.format) })
}

func (n *node) propose(id uint64, data []byte, p proposal) {
	if err := n.checkLeading(); err != nil {
		p.answers <- answer{err: err}
		return
	}
	n.waiting[id] = p
	n.batch = append(n.batch, &raftpb.Entry{Data: data})
}

func (n *node) submitProposals() {
	if len(n.batch) == 0 {
		return
	}
	if err := n.raft.Step(&raftpb.Message{Type: raftpb.MsgProp.Enum(), From: &n.id, Entries: n.batch}); err != nil {
		for _, dropped := range n.batch {
			id := binary.BigEndian.Uint64(dropped.GetData())
			n.waiting[id].answers <- answer{err: protocol.Refuse(protocol.NotLeader, "%s no longer leads", n.Address)}
			delete(n.waiting, id)
		}
	}
	n.batch = nil
}

// abandonWaiters answers all who wait. A proposal can vanish without a word, or
// be committed by the next leader.
func (n *node) abandonWaiters(why string) {
	for id, p := range n.waiting {
		p.answers <- answer{err: protocol.Refuse(protocol.Uncertain, "%s", why)}
		delete(n.waiting, id)
	}
	n.batch = nil
	n.reads.abandon(protocol.Refuse(protocol.NotLeader, "%s", why))
}

// outlastShortage repeats a call to the disk for as long as too many files are
// open. The loop does nothing else meanwhile, so it is as if the disk were slow.
func (n *node) outlastShortage(call func() error) error {
	err := call()
	if wal.IsShortage(err) {
		n.Logger.Warn(fmt.Sprintf("writes wait until a file can be opened: %v; raise the limit with ulimit -n", err), "event", "out-of-files")
	}
	for wal.IsShortage(err) && rpc.Sleep(n.life, tickInterval) == nil {
		err = call()
	}
	return err
}

func (n *node) checkDisk() {
	if n.failure != nil {
		return
	}
	if err := n.options.Disk.Check(); err != nil {
		n.stopOnFailure(err)
	}
}

// stopOnFailure takes the member out of Raft after its disk has failed. What a
// failed sync left there is unknown, so only a restart can go on from it.
func (n *node) stopOnFailure(cause error) {
	if n.failure != nil {
		return
	}
	advice := "make room or mend the disk, and restart it"
	if errors.Is(cause, fs.ErrNotExist) {
		advice = "its files have been deleted or moved, so replace this member"
		if n.alone() {
			advice = "its files have been deleted or moved, so put them back, or copy its data out before you stop it"
		}
	}
	n.failure = fmt.Errorf("%s cannot write to %s (%w); %s", n.Address, n.options.Disk, cause, advice)
	if n.life.Err() == nil {
		n.Logger.Error(n.failure.Error(), "event", "disk-failed")
	}
	n.leaveRaft()
}

// giveUp takes the member out of Raft because it has no place in the group.
func (n *node) giveUp(why error) {
	if n.failure != nil {
		return
	}
	n.failure = why
	n.leaveRaft()
	if n.life.Err() != nil {
		return // The member is being closed, which is what interrupted its work.
	}
	if n.options.OnFailure != nil {
		n.options.OnFailure(why)
	}
	if n.Failed != nil {
		n.Failed(why)
	}
}

func (n *node) leaveRaft() {
	n.abandonWaiters(n.failure.Error())
	if !n.alone() {
		n.stepDown() // A lone member goes on serving reads.
	}
	n.publish()
}
