package raftlog

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log"
	"slices"
	"strings"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"shardkv/internal/durable/wal"
	"shardkv/internal/protocol"
	"shardkv/internal/replica"
	"shardkv/internal/rpc"
)

// open reads a member's disk. Unless that is new, it writes nothing.
func open(options Options, member replica.Member) (*raftLog, error) {
	options.Members = slices.Sorted(slices.Values(options.Members))
	if options.Store != nil {
		options.SnapshotBytes = cmp.Or(options.SnapshotBytes, options.Store.LogBytes())
		member.KeepRows(options.Store.Rows)
	}
	options.SnapshotBytes = cmp.Or(options.SnapshotBytes, defaultSnapshotBytes)
	if len(options.Members)+len(options.AddVia) == 0 {
		options.Members = []string{member.Address}
	}
	isListed := slices.Contains(options.Members, member.Address) || slices.Contains(options.Members, options.MovedFrom)
	if len(options.Members) > 0 && !isListed {
		return nil, fmt.Errorf("this member's address, %s, is not among --members; add it, or name it with --advertise", member.Address)
	}
	contents, err := options.Disk.Load()
	if err != nil {
		return nil, err
	}
	wanted := wal.Identity{Role: member.Role, Name: member.Name, Address: member.Address, Ring: member.FixedConfig, Size: uint64(len(options.Members)), MemberID: protocol.NewID()}
	if contents.Identity, err = checkIdentity(options.Disk, contents, wanted); err != nil {
		return nil, err
	}

	l := &raftLog{Member: member, options: options, id: contents.Identity.MemberID, inbox: make(chan func(), inboxLength)}
	l.life, l.stop = context.WithCancel(context.Background())
	l.pool, l.bulk = rpc.NewPool(member.Network), rpc.NewPool(member.Network)
	l.lastProposal.Store(protocol.NewID()) // so that no earlier process's entry is taken for ours
	l.node = &node{raftLog: l, identity: contents.Identity, format: protocol.Version1, waiting: map[uint64]proposal{}, peers: map[uint64]*peer{}}
	if err = l.node.load(contents); err == nil {
		err = l.node.checkFlags(wanted)
	}
	if err != nil {
		l.Close()
		return nil, err
	}
	l.node.publish()
	return l, nil
}

// roleOnRing is a role as messages name it, and as members compare it.
func roleOnRing(role string, ring uint64) string {
	if ring == 0 {
		return role
	}
	return fmt.Sprintf("%s (ring %x)", role, ring)
}

func onRing(role string) bool { return strings.Contains(role, "(ring ") }

// checkIdentity refuses a disk that another program has used. It returns the disk's identity.
func checkIdentity(disk wal.Disk, contents wal.Contents, wanted wal.Identity) (wal.Identity, error) {
	stored := contents.Identity
	sameProgram := stored.Role == wanted.Role && stored.Ring == wanted.Ring
	neverJoined := stored.GroupID == 0 && contents.Snapshot == 0
	switch {
	case stored.MemberID == 0:
		return wanted, disk.SetIdentity(wanted)
	case stored.Ring != wanted.Ring && stored.Ring != 0 && wanted.Ring != 0:
		return stored, fmt.Errorf("the ring file has changed since %s was written, so keys would be looked for in the wrong places; put back its shard names and virtual_nodes", disk)
	case sameProgram && neverJoined && stored.Address == wanted.Address && (stored.Name != wanted.Name || stored.Size != wanted.Size):
		// An earlier start was refused, and its flags have been corrected.
		wanted.MemberID = stored.MemberID
		return wanted, disk.SetIdentity(wanted)
	case !sameProgram || stored.Name != wanted.Name:
		return stored, notOurs(disk, stored, wanted)
	}
	return stored, nil
}

// checkFlags refuses flags that contradict the roster, once that has been loaded.
func (n *node) checkFlags(wanted wal.Identity) error {
	stored, disk := n.identity, n.options.Disk
	hasMoved := stored.Address != wanted.Address
	asksToMove := hasMoved && stored.Address == n.options.MovedFrom
	alwaysAlone := n.alone() && stored.Size == 1 && len(n.roster.Removed)+len(n.roster.Learners) == 0
	switch {
	case alwaysAlone && wanted.Size != 1:
		return fmt.Errorf("%s belongs to %s that runs alone; start it without --members and --add-to, and give --add-to to a new member on an empty directory", disk, describe(stored))
	case asksToMove && !n.isUpgraded():
		return fmt.Errorf("a server can move only at cluster version 2; start it at %s, and run upgrade first", stored.Address)
	case hasMoved && !asksToMove && !n.alone():
		return notOurs(disk, stored, wanted)
	case stored.Size != wanted.Size && len(n.roster.Members) > 0 && (!n.isUpgraded() || n.FixedConfig != 0):
		return notOurs(disk, stored, wanted) // Such a group cannot have changed its size.
	}
	return nil
}

func notOurs(disk wal.Disk, stored, wanted wal.Identity) error {
	advice := "start that one with it, or give this one a directory of its own"
	if stored.Role == "server" && wanted.Role == "server" && stored.Ring == 0 && stored.Address != wanted.Address {
		advice += ", or move that one here with --moved-from " + stored.Address
	}
	return fmt.Errorf("%s belongs to %s, not to %s; %s", disk, describe(stored), describe(wanted), advice)
}

func describe(identity wal.Identity) string {
	program := describeProgram(roleOnRing(identity.Role, identity.Ring), identity.Name)
	switch identity.Size {
	case 0:
		return fmt.Sprintf("member %s of %s", identity.Address, program)
	case 1:
		return program
	}
	return fmt.Sprintf("member %s of %s (a group of %d)", identity.Address, program, identity.Size)
}

func describeProgram(role, name string) string {
	if name == "" {
		return "a " + role
	}
	return fmt.Sprintf("the %s %s", role, name)
}

// load brings the Machine and the Raft node to where the disk left them.
func (n *node) load(contents wal.Contents) (err error) {
	n.storage = &entryLog{MemoryStorage: raft.NewMemoryStorage()}
	if n.options.Store != nil {
		if err := n.skipToStore(&contents); err != nil {
			return err
		}
	}
	if contents.Snapshot > 0 {
		if err := n.restore(contents.Snapshot); err != nil {
			return err
		}
	}
	entries := make([]*raftpb.Entry, len(contents.Entries))
	for i, e := range contents.Entries {
		entries[i] = &raftpb.Entry{Index: &e.Index, Term: &e.Term, Type: raftpb.EntryType(e.Kind).Enum(), Data: e.Data}
	}
	n.hard = contents.State
	last := contents.Snapshot + uint64(len(entries))
	n.hard.Commit = max(n.hard.Commit, contents.Snapshot)
	if n.alone() && !slices.ContainsFunc(entries, isRosterChange) {
		n.hard.Commit = last // The commit index is saved lazily, and one disk is the quorum.
	}
	if n.hard.Commit > last {
		return fmt.Errorf("%s is damaged: its log ends before what was committed; restore a backup, or replace this member", n.options.Disk)
	}
	if err := n.storage.Append(entries); err != nil {
		return err
	}
	if err := n.storage.SetHardState(&raftpb.HardState{Term: new(n.hard.Term), Vote: new(n.hard.Vote), Commit: new(n.hard.Commit)}); err != nil {
		return err
	}
	n.raft, err = raft.NewRawNode(&raft.Config{
		ID: n.id, Storage: n.storage, Applied: n.hard.Commit,
		ElectionTick: electionTicks, HeartbeatTick: 1, PreVote: true, CheckQuorum: true,
		MaxSizePerMsg: messageBytes, MaxInflightMsgs: peerQueueLength / 2, MaxInflightBytes: inflightBytes,
		DisableProposalForwarding: true, StepDownOnRemoval: true, Logger: &raft.DefaultLogger{Logger: log.New(io.Discard, "", 0)},
	})
	if err != nil {
		return err
	}
	committed := n.hard.Commit - contents.Snapshot
	if err := n.apply(entries[:committed]); err != nil {
		return err
	}
	n.showUnapplied(entries[committed:])
	return nil
}

func (n *node) showUnapplied(entries []*raftpb.Entry) {
	for _, e := range entries {
		if n.Unapplied == nil || e.GetType() != raftpb.EntryNormal || len(e.GetData()) <= proposalIDBytes {
			continue
		}
		// An entry that cannot be read is reported when it is applied.
		if command, err := protocol.Decode(e.GetData()[proposalIDBytes:]); err == nil {
			n.Unapplied(command)
		}
	}
}
