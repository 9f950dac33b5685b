package raftlog

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"

	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// This file is how a leader changes its group's members. It keeps three rules:
//
//   - A change adds or removes one member. Any majority before the change then
//     overlaps any majority after it, so the group cannot have two leaders in a term.
//   - A new member begins as a learner, which gets the log but has no vote. If a lone
//     server gave it a vote at once, every write would wait until it had all the data.
//   - A member is removed only if a majority of the others answers and has caught up.
//
// Each request takes one step and is answered Busy, until there is nothing left to do.

const (
	maxMembers = 5
	// rollCallLimit is how long a member may take to show that it is up.
	rollCallLimit = 2 * time.Second
	// watchLimit ends a WatchMembers whose caller may have lost interest.
	watchLimit = 30 * time.Second
)

// proposeChange always returns Busy. Raft drops a change while another is
// unapplied, so each is decided on the current roster.
func (n *node) proposeChange(kind raftpb.ConfChangeType, member protocol.Member) error {
	change := &raftpb.ConfChange{Type: kind.Enum(), NodeId: &member.ID}
	if kind != raftpb.ConfChangeRemoveNode {
		change.Context = []byte(member.Address)
	}
	_ = n.raft.ProposeConfChange(change)
	return protocol.Refuse(protocol.Busy, "the group is changing its members")
}

// checkResizable returns why this member cannot change its group's size, if it cannot.
func (n *node) checkResizable() error {
	if err := n.checkLeading(); err != nil {
		return err
	}
	switch {
	case n.leading == nil:
		return protocol.Refuse(protocol.Busy, "%s has only just been elected", n.Address)
	case n.FixedConfig != 0:
		return protocol.Refuse(protocol.Invalid, "a ring file fixes each group's size; to swap a member for another, use --replace")
	case !n.isUpgraded():
		return protocol.Refuse(protocol.Invalid, "a group can change its size only at cluster version 2; restart every process with the newer programs, and then run upgrade")
	}
	return nil
}

// isUpgraded reports whether the log may hold learners and changes of address.
// The first release would take either for a removal.
func (l *raftLog) isUpgraded() bool { return l.Version != nil && l.Version() >= protocol.Version2 }

// add takes the next step towards one more learner, and returns nil once it is there.
func (n *node) add(r *protocol.AddMember) error {
	if err := n.checkResizable(); err != nil || slices.Contains(everyone(n.roster), r.New) {
		return err
	}
	if rpc.IsWildcard(n.Address) {
		return protocol.Refuse(protocol.Invalid, "a new member could not dial %s; first restart that one with --advertise", n.Address)
	}
	if err := n.vacate(r.Old, r.New); err != nil {
		return err
	}
	if len(n.roster.Members)+len(n.catchingUp()) >= maxMembers {
		return protocol.Refuse(protocol.Invalid, "the group has %d members, which is the most; first take one out with remove", maxMembers)
	}
	return n.proposeChange(raftpb.ConfChangeAddLearnerNode, r.New)
}

// replace takes the next step towards a new voter in a dead one's place, and returns nil
// once it is there. It works at version 1 too, and so uses no learner.
func (n *node) replace(r *protocol.Replace) error {
	if err := n.checkLeading(); err != nil || slices.Contains(n.roster.Members, r.New) {
		return err
	}
	if err := n.vacate(r.Old, r.New); err != nil {
		return err
	}
	seats := maxMembers
	if !n.isUpgraded() {
		seats = len(n.options.Members)
	}
	switch {
	case len(n.roster.Members) >= seats:
		return noMemberAt(r.Old)
	case n.alone():
		return protocol.Refuse(protocol.Invalid, "the group has only one member; to grow it, use --add-to in place of --members")
	}
	return n.proposeChange(raftpb.ConfChangeAddNode, r.New)
}

func noMemberAt(address string) error {
	return protocol.Refuse(protocol.Invalid, "the group has no member at %s; status lists its members", address)
}

// vacate returns nil once nobody is at old, or at the newcomer's address. Removing
// a dead member before adding another keeps the quorum within reach.
func (n *node) vacate(old string, newcomer protocol.Member) error {
	if slices.Contains(n.roster.Removed, newcomer.ID) {
		return protocol.Refuse(protocol.Invalid, "this member has been removed; to add it again, empty its directory")
	}
	if there, found := n.memberAt(newcomer.Address); found && old != newcomer.Address {
		if slices.Contains(n.roster.Members, there) {
			return protocol.Refuse(protocol.Invalid, "the group has a member at %s already; to take its seat, use --replace %[1]s", newcomer.Address)
		}
		old = newcomer.Address // This learner never caught up, and has no votes to forget.
	}
	dead, found := n.memberAt(old)
	switch {
	case !found:
		return nil
	case n.isUp(dead.ID):
		return protocol.Refuse(protocol.Busy, "%s is still running; stop it first", old)
	}
	return n.proposeChange(raftpb.ConfChangeRemoveNode, dead)
}

func (n *node) memberAt(address string) (protocol.Member, bool) {
	for _, member := range everyone(n.roster) {
		if n.addressOf(member.ID) == address {
			return member, true
		}
	}
	return protocol.Member{}, false
}

func (n *node) isUp(id uint64) bool {
	p := n.peers[id]
	return id == n.id || p != nil && p.up.Load()
}

// catchingUp returns the learners that are up.
func (n *node) catchingUp() []protocol.Member {
	return slices.DeleteFunc(slices.Clone(n.roster.Learners), func(learner protocol.Member) bool { return !n.isUp(learner.ID) })
}

// tendRoster makes, at each tick, the changes that nobody has to ask for.
func (n *node) tendRoster() {
	if n.leading == nil || len(n.peers) == 0 || !n.isUpgraded() {
		return
	}
	for _, member := range everyone(n.roster) {
		if address := n.addressOf(member.ID); address != member.Address {
			_ = n.proposeChange(raftpb.ConfChangeUpdateNode, protocol.Member{ID: member.ID, Address: address})
			return
		}
	}
	for _, learner := range n.catchingUp() {
		if n.hasCaughtUp(n.peers[learner.ID]) && len(n.roster.Members) < maxMembers {
			_ = n.proposeChange(raftpb.ConfChangeAddNode, learner)
			return
		}
	}
}

// hasCaughtUp reports whether a member is less than an election timeout behind.
// Under load it may never have the very last entry.
func (n *node) hasCaughtUp(p *peer) (caughtUp bool) {
	if time.Since(p.goalSetAt) > electionTicks*tickInterval {
		p.goal, p.goalSetAt = n.applied, time.Now()
	}
	n.raft.WithProgress(func(id uint64, _ raft.ProgressType, progress tracker.Progress) {
		if id == p.ID {
			caughtUp = progress.Match >= p.goal
		}
	})
	return caughtUp
}

// handleRemove answers a RemoveMember.
func (l *raftLog) handleRemove(ctx context.Context, member protocol.Member) (protocol.Message, error) {
	if err := l.Confirm(ctx); err != nil {
		return nil, err
	}
	if member.ID == 0 {
		address := l.pool.FindAddress(ctx, member.Address, l.Health().Addresses())
		return l.ask(ctx, func(answers chan<- answer) {
			found, isThere := l.node.memberAt(address)
			err := l.node.checkResizable()
			if err == nil && !isThere {
				err = noMemberAt(address)
			}
			answers <- answer{&protocol.MemberInfo{ID: found.ID}, err}
		})
	}
	present := l.callRoll(ctx, member.ID)
	return l.ask(ctx, func(answers chan<- answer) { answers <- answer{&protocol.Done{}, l.node.remove(member.ID, present)} })
}

// callRoll returns the voters, other than except, that answer now. A peer that
// counts as up may have gone silent a moment ago.
func (l *raftLog) callRoll(ctx context.Context, except uint64) map[uint64]bool {
	ctx, cancel := context.WithTimeout(ctx, rollCallLimit)
	defer cancel()
	v := l.view.Load()
	answered := make([]bool, len(v.roster.Members))
	var calling sync.WaitGroup
	for i, member := range v.roster.Members {
		if member.ID != except {
			envelope := protocol.RaftBatch{Group: v.group, From: protocol.Member{ID: l.id, Address: l.Address}, To: member.ID}
			calling.Go(func() { answered[i] = member.ID == l.id || deliver(ctx, l.pool, member.Address, envelope, nil) == nil })
		}
	}
	calling.Wait()
	present := map[uint64]bool{}
	for i, member := range v.roster.Members {
		present[member.ID] = answered[i]
	}
	return present
}

// remove takes the next step towards removing a member, and returns nil once it has gone.
func (n *node) remove(id uint64, present map[uint64]bool) error {
	if err := n.checkResizable(); err != nil || !hasID(everyone(n.roster), id) {
		return err
	}
	if hasID(n.roster.Members, id) {
		if err := n.checkMajorityWithout(id, present); err != nil {
			return err
		}
	}
	if id == n.id {
		// The others would otherwise have to notice the silence, and hold an election.
		_ = n.handOver()
		return protocol.Refuse(protocol.Busy, "%s is handing over the lead", n.Address)
	}
	return n.proposeChange(raftpb.ConfChangeRemoveNode, protocol.Member{ID: id})
}

func (n *node) checkMajorityWithout(id uint64, present map[uint64]bool) error {
	staying := withoutID(n.roster.Members, id)
	var absent []string
	var behind []protocol.Member // A replacement has a vote before it has the data.
	for _, member := range staying {
		answered, wasCalled := present[member.ID]
		if !wasCalled {
			return protocol.Refuse(protocol.Busy, "the group is changing its members")
		}
		if !answered {
			absent = append(absent, n.addressOf(member.ID))
		} else if member.ID != n.id && !n.hasCaughtUp(n.peers[member.ID]) {
			behind = append(behind, member)
		}
	}
	switch awaited := slices.Concat(behind, n.catchingUp()); {
	case len(staying)-len(absent)-len(behind) > len(staying)/2:
		return nil
	case len(awaited) > 0:
		return protocol.Refuse(protocol.Busy, "the group needs %s, which is still catching up", awaited[0].Address)
	case len(staying) == 0:
		return protocol.Refuse(protocol.Invalid, "%s is the group's only member; first add another with --add-to, or retire a server with leave", n.Address)
	}
	return protocol.Refuse(protocol.Invalid, "the group would lose its majority, with no answer from %s; first start or remove the members that are down", strings.Join(absent, " and "))
}

// watchMembers answers only as a confirmed leader, so that a caller never goes back to an older list.
func (l *raftLog) watchMembers(ctx context.Context, r *protocol.WatchMembers) (protocol.Message, error) {
	if err := l.Confirm(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, watchLimit)
	defer cancel()
	_ = l.news.Until(ctx, func() bool {
		v := l.view.Load()
		return v.event.Role != protocol.Leader || !slices.Equal(v.health.Addresses(), r.Seen)
	})
	return &protocol.MemberList{Addresses: l.Health().Addresses()}, nil
}
