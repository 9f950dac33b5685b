package raftlog

import (
	"encoding/binary"

	"go.etcd.io/raft/v3"
)

// reads are the callers of Confirm. A leader may have been deposed without
// knowing it, so each waits for a round of heartbeats that began after it
// arrived. One round is out at a time, and serves all who were waiting.
type reads struct {
	next    []chan<- answer
	current []chan<- answer
	round   uint64
	index   uint64 // that current must see applied; 0 until a quorum has answered
}

func (n *node) confirm(answers chan<- answer) {
	if err := n.checkLeading(); err != nil {
		answers <- answer{err: err}
		return
	}
	n.reads.next = append(n.reads.next, answers)
}

func (n *node) submitReads() {
	r := &n.reads
	if len(r.current) > 0 || len(r.next) == 0 {
		return
	}
	if n.raft.BasicStatus().RaftState != raft.StateLeader {
		r.abandon(n.checkLeading())
		return
	}
	r.current, r.next, r.index = r.next, nil, 0
	r.round++
	n.raft.ReadIndex(binary.BigEndian.AppendUint64(nil, r.round))
}

func (r *reads) confirm(states []raft.ReadState) {
	for _, state := range states {
		if len(state.RequestCtx) == 8 && binary.BigEndian.Uint64(state.RequestCtx) == r.round {
			r.index = state.Index
		}
	}
}

func (n *node) releaseReads() {
	// A lone voter's index means nothing until an entry of its term is applied.
	if r := &n.reads; r.index > 0 && n.applied >= r.index && n.appliedTerm == n.hard.Term {
		for _, answers := range r.current {
			answers <- answer{}
		}
		r.current, r.index = nil, 0
	}
}

// restart begins the current round again. It may be waiting for a member that has been removed.
func (r *reads) restart() {
	r.current, r.next, r.index = nil, append(r.current, r.next...), 0
}

func (r *reads) abandon(why error) {
	for _, answers := range append(r.current, r.next...) {
		answers <- answer{err: why}
	}
	r.current, r.next, r.index = nil, nil, 0
}
