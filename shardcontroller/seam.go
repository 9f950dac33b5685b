package shardcontroller

import (
	"cmp"
	"context"

	"shardkv/internal/ext"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/replica"
	"shardkv/internal/rpc"
	"shardkv/net"
)

// This file shows the controller to its extensions. A reader of the core may skip it.

// wiring is what options.go adds to a controller. The zero wiring adds nothing.
type wiring struct {
	openLog replica.Opener
	around  rpc.Middleware
	// clusterVersion returns the version that upgrade has raised the cluster to.
	clusterVersion func() uint64
	// firstTerm has the placement that a new cluster is to get.
	firstTerm protocol.StartTerm
	// checkState refuses options that contradict the state on disk.
	checkState func(*state) error
	// newPolicy returns the policy for the state's placement and members, or nil for ranges.
	newPolicy func(*state) ext.Policy
	// alsoLead runs beside each term, until its context ends.
	alsoLead func(context.Context, term)
	// alsoTidy runs after each round of tidying.
	alsoTidy func(context.Context, term)
	// extensions returns new ones, for an empty state.
	extensions func() []extension
}

// An extension adds requests, commands and state of its own to the controller.
type extension interface {
	// handle answers a request that the core does not know. If the extension does
	// not know it either, both results are nil.
	handle(ctx context.Context, t term, request protocol.Message) (protocol.Message, error)
	// apply is put around the core's rules, which next applies.
	apply(s *state, command protocol.Message, next func() *protocol.Refusal) *protocol.Refusal
	// describe is state.describe for the extension's own commands.
	describe(command protocol.Message) string
	// save returns the extension's record of a snapshot.
	save() protocol.Message
	// restore reports whether the record was one that save had made.
	restore(record protocol.Message) bool
}

// applyWith applies a command inside the given extensions.
func (s *state) applyWith(extensions []extension, command protocol.Message) *protocol.Refusal {
	if len(extensions) == 0 {
		return s.apply(command)
	}
	return extensions[0].apply(s, command, func() *protocol.Refusal { return s.applyWith(extensions[1:], command) })
}

// choosePolicy is called whenever the placement has been set.
func (s *state) choosePolicy() {
	s.policy = ranges{}
	if s.wiring.newPolicy != nil {
		s.policy = cmp.Or(s.wiring.newPolicy(s), s.policy)
	}
}

func (c *Controller) showTo(network net.Network) {
	config := func(s *state) *protocol.Config {
		if len(s.terms) == 0 {
			return &protocol.Config{}
		}
		return s.query()
	}
	if observer, observes := network.(ext.Observer); observes {
		observer.ObserveController(c.address, func() *protocol.Config { return read(c.state, config) })
	}
}

// ownerTable is the state as an ext.Owners.
type ownerTable struct{ s *state }

func (o ownerTable) Members() []string                       { return o.s.memberNames() }
func (o ownerTable) Assign(span keyspace.Span, owner string) { o.s.assign(span, owner) }
