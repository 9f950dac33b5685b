package raftlog

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"

	"shardkv/internal/protocol"
)

// checkLeading returns why this member cannot take a request, if it cannot.
func (n *node) checkLeading() error {
	if n.failure != nil {
		if n.alone() {
			return protocol.Refuse(protocol.ReadOnly, "%v", n.failure)
		}
		return protocol.Refuse(protocol.NotLeader, "%v", n.failure)
	}
	status, reachable := n.raft.BasicStatus(), n.reachable()
	leader := status.Lead
	if status.LeadTransferee != raft.None {
		leader = status.LeadTransferee
	}
	switch {
	case leader == n.id && reachable >= n.quorum():
		return nil
	case leader != n.id && leader != raft.None:
		return &protocol.Refusal{Code: protocol.NotLeader, Leader: n.addressOf(leader), Reason: fmt.Sprintf("%s follows %s", n.Address, n.addressOf(leader))}
	case len(n.roster.Members) == 0:
		return protocol.Refuse(protocol.NotLeader, "%s is waiting for its group to form", n.Address)
	case reachable < n.quorum():
		return protocol.Refuse(protocol.NotLeader, "no majority: %s reaches %d of its group's %d members, and needs %d", n.Address, reachable, len(n.roster.Members), n.quorum())
	}
	return protocol.Refuse(protocol.NotLeader, "%s is waiting for an election", n.Address)
}

func (n *node) reachable() int {
	reachable := 0
	for _, member := range n.roster.Members {
		if n.isUp(member.ID) {
			reachable++
		}
	}
	return reachable
}

// noticeLeader begins and ends this member's time as leader.
func (n *node) noticeLeader(changed bool) {
	if status := n.raft.BasicStatus(); changed {
		if n.leadingTerm != 0 && (status.RaftState != raft.StateLeader || status.GetTerm() != n.leadingTerm) {
			n.abandonWaiters(n.Address + " lost the lead of its group")
			n.stepDown()
		}
		if status.RaftState == raft.StateLeader {
			n.leadingTerm = status.GetTerm()
		}
	}
	if n.leading == nil && n.leadingTerm != 0 && n.appliedTerm == n.leadingTerm {
		n.leading, n.stopLeading = context.WithCancel(n.life)
		changed = true
	}
	if changed {
		n.publish()
	}
}

func (n *node) stepDown() {
	if n.leading != nil {
		n.stopLeading()
	}
	n.leadingTerm, n.leading = 0, nil
}

func (n *node) publish() {
	status := n.raft.BasicStatus()
	event := protocol.Event{Term: status.GetTerm(), Role: protocol.Follower, Leader: n.addressOf(status.Lead)}
	switch {
	case n.failure != nil && !n.alone():
		event.Leader = ""
	case status.RaftState == raft.StateLeader:
		event.Role = protocol.Leader
	case status.RaftState != raft.StateFollower:
		event.Role = protocol.Candidate
	}
	event.ReadOnly = event.Role != protocol.Leader || n.failure != nil
	next := &view{event: event, health: n.health(event), roster: n.roster, group: n.identity.GroupID, failed: n.failure != nil, alone: n.alone(), leading: n.leading}
	last := n.view.Swap(next)
	if last == nil || last.event == event && last.leading == next.leading && slices.Equal(last.roster.Members, n.roster.Members) {
		return
	}
	n.news.Notify()
	switch {
	case n.alone() || event.Leader == last.event.Leader && event.Term == last.event.Term:
	case event.Role == protocol.Leader:
		n.Logger.Info(fmt.Sprintf("elected to lead the group, in term %d", event.Term), "event", "elected", "term", event.Term)
	case event.Leader != "":
		n.Logger.Info(fmt.Sprintf("following %s, in term %d", event.Leader, event.Term), "event", "following", "term", event.Term, "leader", event.Leader)
	case last.event.Leader != "":
		n.Logger.Info(fmt.Sprintf("%s no longer leads the group", last.event.Leader), "event", "leaderless", "term", event.Term)
	}
}

func (n *node) health(event protocol.Event) protocol.Health {
	health := protocol.Health{Term: event.Term, Leader: event.Leader, FilesDeleted: errors.Is(n.failure, fs.ErrNotExist)}
	matched := map[uint64]uint64{}
	n.raft.WithProgress(func(id uint64, _ raft.ProgressType, progress tracker.Progress) { matched[id] = progress.Match })
	for _, member := range n.roster.Members {
		line := protocol.MemberHealth{Address: n.addressOf(member.ID), Up: n.isUp(member.ID)}
		if member.ID == n.id && n.failure != nil {
			line.Up = false
		}
		if event.Role == protocol.Leader {
			line.Lag = n.applied - min(n.applied, matched[member.ID])
		}
		health.Members = append(health.Members, line)
	}
	slices.SortFunc(health.Members, func(a, b protocol.MemberHealth) int { return strings.Compare(a.Address, b.Address) })
	return health
}

// handOver asks the follower that is furthest along to take the lead.
func (n *node) handOver() error {
	if err := n.checkLeading(); err != nil {
		return err
	}
	var successor, furthest uint64
	n.raft.WithProgress(func(id uint64, _ raft.ProgressType, progress tracker.Progress) {
		if p := n.peers[id]; p != nil && p.up.Load() && !progress.IsLearner && progress.Match >= furthest {
			successor, furthest = id, progress.Match
		}
	})
	if successor == raft.None {
		return errors.New("no other member is up")
	}
	n.submitProposals()
	n.raft.TransferLeader(successor)
	return nil
}

const (
	earlyCampaigns = 3
	campaignStep   = 60 * time.Millisecond
)

// An earlyElection is a few campaigns ahead of the election time-out. They are harmless if
// the leader lives, since a pre-vote fails where it can still be heard.
type earlyElection struct {
	due  <-chan time.Time
	left int
	term uint64
}

// leaderLost is called when the connection to a member breaks. A dead process's
// connections close at once, which is much sooner than its silence would tell.
func (n *node) leaderLost(id uint64) {
	if n.failure == nil && n.raft.BasicStatus().Lead == id {
		_ = n.raft.ForgetLeader()
		n.scheduleEarlyElection(id)
	}
}

// scheduleEarlyElection gives each member its own turn, so that they do not split the vote.
func (n *node) scheduleEarlyElection(without uint64) {
	turn := 0
	for _, member := range n.roster.Members {
		if member.ID < n.id && member.ID != without {
			turn++
		}
	}
	n.earlyElection = earlyElection{time.After(campaignStep/6 + time.Duration(turn)*campaignStep), earlyCampaigns, n.hard.Term}
}

func (n *node) campaignEarly() {
	status := n.raft.BasicStatus()
	votedForAnother := status.GetTerm() > n.earlyElection.term && status.RaftState == raft.StateFollower
	if n.failure != nil || status.Lead != raft.None || votedForAnother || n.earlyElection.left == 0 {
		return
	}
	_ = n.raft.Campaign()
	n.earlyElection.left--
	n.earlyElection.due = time.After(time.Duration(len(n.roster.Members)) * campaignStep)
}
