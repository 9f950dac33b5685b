package raftlog

import (
	"context"
	"fmt"
	"io"
	"iter"
	"math"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"

	"shardkv/internal/durable/wal"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

const (
	pieceBytes    = 256 << 10
	entryOverhead = 64 // what an entry costs beyond its data
	// Dropping the log holds up the loop, so past this size it stays a sixteenth of
	// the state, unless it is what makes the state grow.
	longLogBytes  = 128 << 20
	snapshotRetry = time.Second
)

// snapshots decides when the next one is taken.
type snapshots struct {
	index           uint64 // of the current one
	bytes, logBytes int    // its size, and the log's growth since
	saves           int    // since then
	stateBytes      int    // the Machine's size then
	mostStateBytes  int    // and its largest size since
	wanted, writing bool
}

func entryBytes(e *raftpb.Entry) int { return len(e.GetData()) + entryOverhead }

// isDue reports whether a snapshot would repay its cost, now that the Machine has
// stateBytes. The rules bound the directory, the restart time and the cost per write.
func (s *snapshots) isDue(stateBytes, leastBytes int) bool {
	// The log has grown as large as the last snapshot.
	if s.logBytes >= max(leastBytes, s.bytes) {
		return true
	}
	// The log is long, even without what it added to the state. If that counted too,
	// a large move would write the whole state again and again, and free nothing.
	long := max(leastBytes, min(s.bytes, max(longLogBytes, s.bytes/16)))
	added := max(0, stateBytes-s.stateBytes)
	if s.logBytes-added >= long {
		return true
	}
	// A lone small entry takes a whole sector, which counts once that adds up.
	if s.saves*wal.SectorSize >= max(long, defaultSnapshotBytes) {
		return true
	}
	// Half of the state has gone, which takes only a few entries when keys move away.
	gone := s.mostStateBytes - stateBytes
	return gone >= max(stateBytes, leastBytes/4)
}

// countFrom begins the counts anew, for a snapshot of a Machine that has stateBytes.
func (s *snapshots) countFrom(stateBytes int) {
	s.logBytes, s.saves = 0, 0
	s.stateBytes, s.mostStateBytes = stateBytes, stateBytes
}

func (n *node) stateBytes() int {
	if n.Size == nil {
		return 0
	}
	return n.Size()
}

func (n *node) snapshotIfDue() {
	s := &n.snapshots
	stateBytes := n.stateBytes()
	s.mostStateBytes = max(s.mostStateBytes, stateBytes)
	if s.writing || n.failure != nil || n.applied <= s.index {
		return
	}
	if !s.wanted && !s.isDue(stateBytes, n.options.SnapshotBytes) && !n.storeWantsSnapshot() {
		return
	}
	s.writing, s.wanted = true, false
	s.countFrom(stateBytes)
	header := &protocol.SnapshotHeader{Index: n.applied, Term: n.appliedTerm, Roster: n.roster}
	records, release := n.Machine.Snapshot()
	var write snapshotWriter = n.writeSnapshot
	if n.options.Store != nil {
		write = n.sealStore()
	}
	n.running.Go(func() {
		size, err := write(header, records)
		release()
		if err != nil && n.life.Err() == nil {
			n.Logger.Warn(fmt.Sprintf("cannot write a snapshot to %s, so the log grows: %v", n.options.Disk, err), "event", "snapshot-failed")
			_ = rpc.Sleep(n.life, 10*snapshotRetry)
		}
		_ = n.post(n.life, func() {
			s.writing, s.wanted = false, s.wanted || err != nil
			if err == nil && n.failure == nil && header.Index > s.index {
				if err := n.compact(header, size); err != nil {
					n.stopOnFailure(err)
				}
			}
			n.snapshotIfDue() // The state may have shrunk meanwhile, and then come to rest.
		})
	})
}

type snapshotWriter func(*protocol.SnapshotHeader, iter.Seq2[protocol.Message, error]) (size int, err error)

func (l *raftLog) writeSnapshot(header *protocol.SnapshotHeader, records iter.Seq2[protocol.Message, error]) (size int, err error) {
	err = l.options.Disk.WriteSnapshot(header.Index, func(w io.Writer) error {
		size, err = writeRecords(l.life, w, header, records)
		return err
	})
	return size, err
}

// compact drops the log behind a snapshot. A little stays in memory, so that a
// follower just behind is not sent the whole snapshot.
func (n *node) compact(header *protocol.SnapshotHeader, size int) error {
	if err := n.useSnapshot(n.hard, header.Index, true); err != nil {
		return err
	}
	n.snapshots.index, n.snapshots.bytes = header.Index, size
	n.Logger.Debug(fmt.Sprintf("took a snapshot of %d bytes at entry %d", size, header.Index), "event", "snapshot-taken")
	if _, err := n.storage.CreateSnapshot(header.Index, confState(header.Roster), nil); err != nil {
		return err
	}
	first, _ := n.storage.MemoryStorage.FirstIndex()
	entries, err := n.storage.Entries(first, header.Index+1, math.MaxUint64)
	kept, needed := 0, n.slowestFollower()
	for _, e := range slices.Backward(entries) {
		limit := n.options.SnapshotBytes / 4
		if e.GetIndex() > needed && n.options.Store == nil {
			limit = 4 * max(n.options.SnapshotBytes, size)
		}
		kept += entryBytes(e)
		if kept > limit || len(n.peers) == 0 {
			n.overflowIfNeeded(e.GetIndex(), needed)
			return n.storage.Compact(e.GetIndex())
		}
	}
	return err
}

// overflowIfNeeded is called before the entries up to index are dropped from memory.
func (n *node) overflowIfNeeded(index, slowestFollower uint64) {
	first, _ := n.storage.FirstIndex()
	isNeeded := n.options.Store != nil && first <= slowestFollower+1 && slowestFollower < index
	// Past that size, a new snapshot is the quicker way to catch up.
	isTooLong := n.storage.fileBytes > 4*int64(max(defaultSnapshotBytes, n.stateBytes()))
	if !isNeeded || isTooLong || n.storage.overflow(index, n.options.Store.Scratch) != nil {
		n.storage.dropOverflow()
	}
}

// slowestFollower returns the index that every follower that is up has, or is
// being sent. One that is loading a snapshot must find the log after it still there.
func (n *node) slowestFollower() uint64 {
	slowest := n.applied
	n.raft.WithProgress(func(id uint64, _ raft.ProgressType, progress tracker.Progress) {
		if p := n.peers[id]; p != nil && p.up.Load() && n.leadingTerm != 0 {
			slowest = min(slowest, max(progress.Next-1, progress.PendingSnapshot))
		}
	})
	return slowest
}

// restore loads a stored snapshot into the Machine and into Raft's storage.
func (n *node) restore(index uint64) error {
	file, err := n.openToRestore(index)
	if err != nil {
		return err
	}
	defer file.Close()
	reader := newRecordReader(file)
	defer context.AfterFunc(n.life, func() { file.Close() })() // so that a stop need not wait for the rest
	header, err := reader.header(index)
	if err == nil {
		err = n.Machine.Restore(reader.records())
	}
	if err != nil {
		return fmt.Errorf("%s is damaged: snapshot %d: %w; restore a backup, or replace this member", n.options.Disk, index, err)
	}
	n.roster, n.applied, n.appliedTerm = header.Roster, index, header.Term
	n.snapshots.index, n.snapshots.bytes = index, reader.size
	n.snapshots.countFrom(n.stateBytes())
	n.storage.dropOverflow()
	return n.storage.ApplySnapshot(&raftpb.Snapshot{Metadata: &raftpb.SnapshotMetadata{Index: &index, Term: &header.Term, ConfState: confState(header.Roster)}})
}

func (l *raftLog) openToRestore(index uint64) (io.ReadCloser, error) {
	if l.options.Store != nil {
		return l.openRest(index)
	}
	return l.options.Disk.OpenSnapshot(index)
}

// install replaces everything with a snapshot fetched from the leader.
func (n *node) install(index uint64) error {
	state := n.hard
	state.Commit = index // Any entries after it are not saved yet.
	if n.options.Store != nil {
		// Restoring destroys the Store's own snapshot, so a restart must no longer need that.
		if err := n.useSnapshot(state, index, false); err != nil {
			return err
		}
	}
	if err := n.outlastShortage(func() error { return n.restore(index) }); err != nil {
		return err
	}
	if index > 1 {
		n.Logger.Info(fmt.Sprintf("caught up to entry %d from the leader's snapshot of %d bytes", index, max(n.snapshots.bytes, n.stateBytes())), "event", "snapshot-installed")
	}
	if err := n.raiseFormat(); err != nil {
		return err
	}
	n.updatePeers()
	return n.useSnapshot(state, index, false)
}

func (n *node) useSnapshot(state wal.HardState, index uint64, keepLater bool) error {
	return n.outlastShortage(func() error { return n.options.Disk.UseSnapshot(state, index, keepLater) })
}

// sendSnapshot only announces the snapshot. The call lasts while the follower
// fetches it, beside the peer's other messages.
func (n *node) sendSnapshot(p *peer, m *raftpb.Message) {
	envelope := n.envelope(p.ID)
	listed := m.GetSnapshot().GetMetadata().GetConfState()
	isMember := slices.Contains(listed.GetVoters(), p.ID) || slices.Contains(listed.GetLearners(), p.ID)
	n.running.Go(func() {
		outcome := raft.SnapshotFinish
		if !isMember || n.offerSnapshot(p.Address, envelope, m) != nil {
			outcome = raft.SnapshotFailure
		}
		_ = n.post(n.life, func() { n.raft.ReportSnapshot(p.ID, outcome) })
	})
}

// offerSnapshot keeps the snapshot open until the follower has fetched it. A
// newer snapshot may delete the file meanwhile, but an open file stays readable.
func (l *raftLog) offerSnapshot(address string, envelope protocol.RaftBatch, m *raftpb.Message) error {
	index := m.GetSnapshot().GetMetadata().GetIndex()
	open := l.options.Disk.OpenSnapshot
	if l.options.Store != nil {
		open = l.openWhole
	}
	file, err := open(index)
	if err != nil {
		return err
	}
	defer file.Close()
	offered := &offer{index: index, file: file}
	l.offers.add(offered)
	defer l.offers.remove(offered)
	return deliver(l.life, l.bulk, address, envelope, []*raftpb.Message{m})
}

// fetchSnapshot copies the sender's snapshot to this disk, checking it on the way.
func (l *raftLog) fetchSnapshot(ctx context.Context, from *protocol.RaftBatch, index uint64) error {
	if !l.fetching.CompareAndSwap(false, true) {
		return protocol.Refuse(protocol.Busy, "a snapshot is being fetched already")
	}
	defer l.fetching.Store(false)
	remote := &remoteSnapshot{ctx: ctx, log: l, address: from.From.Address, next: protocol.FetchSnapshot{Group: from.Group, Index: index}}
	err := l.options.Disk.WriteSnapshot(index, func(w io.Writer) error {
		return (&recordReader{from: io.TeeReader(remote, w)}).verify(index)
	})
	if err != nil && ctx.Err() == nil {
		l.Logger.Warn(fmt.Sprintf("cannot fetch a snapshot from %s: %v", from.From.Address, err), "event", "snapshot-failed")
		_ = rpc.Sleep(l.life, snapshotRetry/4)
	}
	return err
}

type remoteSnapshot struct {
	ctx     context.Context
	log     *raftLog
	address string
	next    protocol.FetchSnapshot
	unread  string
}

func (r *remoteSnapshot) Read(p []byte) (int, error) {
	if r.unread == "" {
		piece, err := protocol.Expect[*protocol.SnapshotPiece](r.log.bulk.CallAddress(r.ctx, r.address, new(r.next)))
		if err != nil {
			return 0, err
		}
		if piece.Data == "" {
			return 0, io.EOF
		}
		r.unread = piece.Data
		r.next.Offset += uint64(len(piece.Data))
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (l *raftLog) snapshotPiece(r *protocol.FetchSnapshot) (protocol.Message, error) {
	if r.Group != l.view.Load().group {
		return nil, protocol.Refuse(protocol.WrongCluster, "%s is of another group", l.Address)
	}
	return l.offers.read(r.Index, r.Offset)
}
