package raftlog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"shardkv/internal/durable/wal"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// A member's Raft ID is drawn for its data directory. So a new group must first
// learn its members' IDs, and an emptied member is a new one, which must be added.

// enter is the loop's first step.
func (n *node) enter() {
	// A follower confirms entries that it has loaded without writing anything, so
	// this cannot be left to the first write.
	if err := n.outlastShortage(n.options.Disk.Recover); err != nil {
		n.stopOnFailure(err)
		return
	}
	switch {
	case n.identity.GroupID != 0 && n.identity.Address != n.Address: // It has moved.
		n.joinGroup(n.identity.GroupID)
		n.campaignAtStart()
	case n.identity.GroupID != 0:
		n.updatePeers()
		n.campaignAtStart()
	case len(n.roster.Members) > 0: // It crashed while founding the group.
		n.joinGroup(n.id)
		n.campaignAtStart()
	case n.alone():
		n.found([]protocol.Member{{ID: n.id, Address: n.Address}})
	default:
		n.running.Go(n.findGroup)
	}
}

func (n *node) campaignAtStart() {
	if n.alone() {
		_ = n.raft.Campaign()
	} else {
		n.scheduleEarlyElection(0)
	}
}

// found makes the group's first snapshot, which has its roster and no data. The other
// members start with nothing and are sent it, just as a replacement is.
func (n *node) found(members []protocol.Member) {
	if n.failure != nil || n.identity.GroupID != 0 {
		return
	}
	if n.Founding != nil {
		n.Founding()
	}
	if err := n.outlastShortage(func() error { return n.writeFirstSnapshot(members) }); err != nil {
		n.giveUp(fmt.Errorf("cannot write to %s: %w", n.options.Disk, err))
		return
	}
	n.joinGroup(n.id)
	n.campaignAtStart()
}

func (n *node) writeFirstSnapshot(members []protocol.Member) error {
	if err := n.raiseFormat(); err != nil {
		return err
	}
	header := &protocol.SnapshotHeader{Index: 1, Term: 1, Roster: protocol.Roster{Members: members}}
	records, release := n.Machine.Snapshot()
	_, err := n.writeSnapshot(header, records)
	release()
	if err != nil {
		return err
	}
	contents := wal.Contents{State: wal.HardState{Term: 1, Commit: 1}, Snapshot: 1}
	if err := n.useSnapshot(contents.State, 1, false); err != nil {
		return err
	}
	return n.load(contents)
}

func (n *node) joinGroup(group uint64) {
	joined := n.identity
	joined.GroupID, joined.Address = group, n.Address
	if err := n.outlastShortage(func() error { return n.options.Disk.SetIdentity(joined) }); err != nil {
		n.stopOnFailure(err)
		return
	}
	n.identity = joined
	n.updatePeers()
}

// updatePeers keeps a peer for every member, and none for a removed one.
func (n *node) updatePeers() {
	for _, member := range everyone(n.roster) {
		n.addPeer(member)
	}
	for _, id := range n.roster.Removed {
		if p := n.peers[id]; p != nil {
			p.forget()
			delete(n.peers, id)
		}
	}
	n.publish()
}

// findGroup finds a place for a member with an empty directory.
func (l *raftLog) findGroup() {
	said, began := "", time.Now()
	for l.view.Load().group == 0 {
		waitingFor, err := l.seekPlace()
		if err != nil {
			_ = l.post(l.life, func() { l.node.giveUp(err) })
			return
		}
		if waitingFor != said && waitingFor != "" && time.Since(began) > 2*tickInterval && l.life.Err() == nil {
			said = waitingFor
			l.Logger.Info("waiting for "+waitingFor, "event", "forming")
		}
		if rpc.Sleep(l.life, tickInterval/2) != nil {
			return
		}
	}
}

// seekPlace makes one attempt, and returns what it lacks. An error is final.
func (l *raftLog) seekPlace() (waitingFor string, err error) {
	if len(l.options.AddVia) > 0 {
		return l.askToAdd()
	}
	members := []protocol.Member{{ID: l.id, Address: l.Address}}
	var absent []string
	var disagreement error
	_, settingsChosen := l.settings()
	founded, role := false, roleOnRing(l.Role, l.FixedConfig)
	for _, address := range l.others() {
		info, err := protocol.Expect[*protocol.MemberInfo](l.pool.CallAddress(l.life, address, &protocol.Hello{}))
		switch {
		case protocol.Refused(err, protocol.Invalid):
			return "", err
		case err != nil:
			absent = append(absent, address)
		case info.Role != role && onRing(info.Role) && l.FixedConfig != 0:
			return "", fmt.Errorf("the rings differ: %s has another ring file than this member; give both the same one", address)
		case info.Role != role || info.Name != l.Name:
			return "", fmt.Errorf("%s is %s, so it cannot be in this group; correct --members", address, describeProgram(info.Role, info.Name))
		case slices.Contains(info.Roster.Members, members[0]):
			return "", nil // The leader will write.
		case len(info.Roster.Members) > 0:
			// A newcomer that was given no settings takes the group's.
			if err := l.compareSettings(address, info); err != nil && settingsChosen {
				return "", err
			}
			return l.askToReplace(address, info)
		case info.Group == 0 && !slices.Equal(info.Members, l.options.Members):
			return "", fmt.Errorf("%s was started with other members (%s); give every member the same --members", address, strings.Join(info.Members, ","))
		default:
			disagreement = cmp.Or(disagreement, l.compareSettings(address, info))
			founded = founded || info.Group != 0
			members = append(members, protocol.Member{ID: info.ID, Address: address})
		}
	}
	if len(absent) > 0 {
		// Any of them might have the group's data, so a majority of empty ones proves nothing.
		return strings.Join(absent, " and ") + ": a new group needs every member to be up once", nil
	}
	if !founded && disagreement != nil {
		// Whoever won the first election would decide for all.
		return "", disagreement
	}
	if !founded && l.Address == l.options.Members[0] {
		_ = l.post(l.life, func() { l.node.found(members) })
	}
	return "", nil
}

func (l *raftLog) compareSettings(address string, info *protocol.MemberInfo) error {
	ours, _ := l.settings()
	if info.Settings == "" || info.Settings == ours {
		return nil
	}
	return fmt.Errorf("%s has %s, and this member has %s; start every member with the same", address, info.Settings, ours)
}

func (l *raftLog) others() []string {
	return slices.DeleteFunc(slices.Clone(l.options.Members), func(address string) bool { return address == l.Address })
}

func isRosterChange(e *raftpb.Entry) bool { return e.GetType() == raftpb.EntryConfChange }

func (n *node) changeRoster(data []byte) error {
	change := &raftpb.ConfChange{}
	if err := proto.Unmarshal(data, change); err != nil {
		return err
	}
	member := protocol.Member{ID: change.GetNodeId(), Address: string(change.GetContext())}
	old, kind := n.roster, change.GetType()
	n.roster = protocol.Roster{Members: withoutID(old.Members, member.ID), Learners: withoutID(old.Learners, member.ID), Removed: old.Removed}
	switch {
	case kind == raftpb.ConfChangeRemoveNode:
		n.roster.Removed = append(slices.Clone(old.Removed), member.ID)
	case kind == raftpb.ConfChangeAddNode || hasID(old.Members, member.ID):
		n.roster.Members = append(n.roster.Members, member)
	default:
		n.roster.Learners = append(n.roster.Learners, member)
	}
	n.raft.ApplyConfChange(change)
	n.reads.restart()
	// A newcomer accepts only a snapshot that lists it.
	n.snapshots.wanted = true
	if n.view.Load() == nil {
		return nil // The disk is being loaded, and enter does the rest.
	}
	if kind == raftpb.ConfChangeUpdateNode {
		n.movePeer(member)
	}
	n.updatePeers()
	if kind == raftpb.ConfChangeAddLearnerNode {
		n.Logger.Info(member.Address+" is catching up, and will then be a member", "event", "learner")
	} else {
		n.Logger.Info("the group's members are now "+strings.Join(n.health(protocol.Event{}).Addresses(), ", "), "event", "roster")
	}
	return nil
}

// alone reports whether this member is its group's only voter. Flags can say so only
// until there is a roster, because the group may have grown or shrunk since.
func (n *node) alone() bool {
	if len(n.roster.Members) == 0 {
		return len(n.options.Members) == 1
	}
	return len(n.roster.Members) == 1 && n.roster.Members[0].ID == n.id
}

func (n *node) quorum() int { return len(n.roster.Members)/2 + 1 }

func everyone(roster protocol.Roster) []protocol.Member {
	return slices.Concat(roster.Members, roster.Learners)
}

func hasID(members []protocol.Member, id uint64) bool {
	return slices.ContainsFunc(members, func(member protocol.Member) bool { return member.ID == id })
}

func withoutID(members []protocol.Member, id uint64) []protocol.Member {
	return slices.DeleteFunc(slices.Clone(members), func(member protocol.Member) bool { return member.ID == id })
}

func confState(roster protocol.Roster) *raftpb.ConfState {
	state := &raftpb.ConfState{}
	for _, member := range roster.Members {
		state.Voters = append(state.Voters, member.ID)
	}
	for _, learner := range roster.Learners {
		state.Learners = append(state.Learners, learner.ID)
	}
	return state
}
