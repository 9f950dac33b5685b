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
	joined.GroupID = group
	if err := n.outlastShortage(func() error { return n.options.Disk.SetIdentity(joined) }); err != nil {
		n.stopOnFailure(err)
		return
	}
	n.identity = joined
	n.updatePeers()
}

// updatePeers keeps a peer for every member, and none for a removed one.
func (n *node) updatePeers() {
	for _, member := range n.roster.Members {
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
			return "", fmt.Errorf("%s is %s, so it cannot be in this group; correct --members", address, describe(wal.Identity{Role: info.Role, Name: info.Name, Size: 1}))
		case slices.Contains(info.Roster.Members, members[0]):
			return "", nil // The leader will write.
		case len(info.Roster.Members) > 0:
			// A newcomer that was given no settings takes the group's.
			if err := l.compareSettings(address, info); err != nil && settingsChosen {
				return "", err
			}
			return l.askToReplace(info)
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

func (l *raftLog) askToReplace(info *protocol.MemberInfo) (waitingFor string, err error) {
	if len(info.Members) != len(l.options.Members) {
		return "", fmt.Errorf("the group has %d members, not %d; correct --members", len(info.Members), len(l.options.Members))
	}
	if l.options.Replace == "" {
		return "", fmt.Errorf("the group exists already, and %s is empty, so this member has forgotten its votes; bring back its directory, or seat it anew with --replace and the dead member's address, for example: --replace %s", l.options.Disk, l.Address)
	}
	var addresses []string
	for _, member := range info.Roster.Members {
		addresses = append(addresses, member.Address)
	}
	old := l.pool.FindAddress(l.life, l.options.Replace, addresses)
	request := &protocol.Replace{Old: old, New: protocol.Member{ID: l.id, Address: l.Address}}
	_, err = l.pool.Call(l.life, protocol.Group{Members: l.others()}, request)
	if err == nil || protocol.Refused(err, protocol.Invalid) {
		return "", err
	}
	return "a seat: " + rpc.Reason(err), nil
}

// replace takes the next step towards adding a new member, and returns nil
// once it has been added. Removing the dead one first keeps the quorum within reach.
func (n *node) replace(r *protocol.Replace) error {
	if err := n.checkLeading(); err != nil || slices.Contains(n.roster.Members, r.New) {
		return err
	}
	at := func(address string) int {
		return slices.IndexFunc(n.roster.Members, func(member protocol.Member) bool { return member.Address == address })
	}
	change := &raftpb.ConfChange{Type: raftpb.ConfChangeAddNode.Enum(), NodeId: &r.New.ID, Context: []byte(r.New.Address)}
	switch old := at(r.Old); {
	case r.Old != r.New.Address && at(r.New.Address) >= 0:
		return protocol.Refuse(protocol.Invalid, "the group has a member at %s already; to take its seat, use --replace %s", r.New.Address, r.New.Address)
	case old >= 0:
		id := n.roster.Members[old].ID
		if id == n.id || n.peers[id].up.Load() {
			return protocol.Refuse(protocol.Busy, "%s is still running; stop it first", r.Old)
		}
		change = &raftpb.ConfChange{Type: raftpb.ConfChangeRemoveNode.Enum(), NodeId: &id}
	case len(n.roster.Members) >= len(n.options.Members):
		return protocol.Refuse(protocol.Invalid, "the group has no member at %s; status lists its members", r.Old)
	}
	// Raft drops a change while another is unapplied, so each is decided on the current roster.
	_ = n.raft.ProposeConfChange(change)
	return protocol.Refuse(protocol.Busy, "the group is changing its members")
}

func (n *node) changeRoster(data []byte) error {
	change := &raftpb.ConfChange{}
	if err := proto.Unmarshal(data, change); err != nil {
		return err
	}
	id := change.GetNodeId()
	members := slices.DeleteFunc(slices.Clone(n.roster.Members), func(member protocol.Member) bool { return member.ID == id })
	if change.GetType() == raftpb.ConfChangeAddNode {
		n.roster.Members = append(members, protocol.Member{ID: id, Address: string(change.GetContext())})
	} else {
		n.roster = protocol.Roster{Members: members, Removed: append(slices.Clone(n.roster.Removed), id)}
	}
	n.raft.ApplyConfChange(change)
	// A newcomer accepts only a snapshot that lists it.
	n.rosterUnsaved, n.snapshots.wanted = true, true
	if n.view.Load() != nil { // While the disk is being loaded, enter does this.
		n.updatePeers()
		n.Logger.Info("the group's members are now "+strings.Join(n.health(protocol.Event{}).Addresses(), ", "), "event", "roster")
	}
	return nil
}

func confState(roster protocol.Roster) *raftpb.ConfState {
	state := &raftpb.ConfState{}
	for _, member := range roster.Members {
		state.Voters = append(state.Voters, member.ID)
	}
	return state
}
