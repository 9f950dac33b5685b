// Package replica is the seam between a state machine and the log that feeds
// it. The server and the controller change their state only by proposing
// commands, so they need not know whether the log is a function call or is
// kept on the disks of several machines.
package replica

import (
	"context"
	"iter"
	"log/slog"
	"time"

	"shardkv/internal/protocol"
	"shardkv/internal/store"
	"shardkv/internal/trigger"
	"shardkv/net"
)

// A Machine is deterministic: the same commands in the same order give the
// same state. It calls no other process and reads no clock.
type Machine interface {
	// Apply must be safe to call concurrently, and be atomic. A command that
	// it rejects gets a *protocol.Refusal. Any other error means that the Machine
	// has failed, and that nothing more may be applied to it.
	Apply(command protocol.Message) (protocol.Message, error)
	// Snapshot returns quickly. The records show the state as of the call,
	// whatever is applied while they are read. Call release afterwards.
	Snapshot() (records iter.Seq2[protocol.Message, error], release func())
	// Restore replaces the state with a snapshot's, or on an error leaves it alone.
	Restore(records iter.Seq2[protocol.Message, error]) error
}

// A Log puts commands in order and applies them to a Machine.
type Log interface {
	// Start begins the Log's work. Until then it has only been read.
	Start()
	// Propose returns what the Machine made of command.
	Propose(ctx context.Context, command protocol.Message) (protocol.Message, error)
	// Confirm returns nil once the Machine is safe to read: it reflects every
	// command that was answered before the call.
	Confirm(ctx context.Context) error
	// Lead runs job whenever this member is the one that acts for its group,
	// and cancels it when that ends. It returns when ctx has ended and job has too.
	Lead(ctx context.Context, job func(context.Context))
	// Handle answers a request that is meant for the Log itself.
	Handle(ctx context.Context, request protocol.LogRequest) (protocol.Message, error)
	// Health describes the group, as well as this member knows it.
	Health() protocol.Health
	// Durable reports whether the Machine outlives the process.
	Durable() bool
	// HandOver lets another member lead, if there is one, ahead of Close.
	HandOver(ctx context.Context)
	Close()
}

// A Member is a program that needs a Log.
type Member struct {
	Role    string // the kind of program
	Name    string // the server's name in its cluster, if it has one
	Address string
	Machine Machine
	Network net.Network
	Logger  *slog.Logger

	// FixedConfig is the number of the config that the member's cluster keeps for
	// ever in place of a controller, or 0.
	FixedConfig uint64
	// Version, unless it is nil, returns the cluster's version as the Machine has
	// it. What the Log stores must stay readable by programs of that version.
	Version func() uint64
	// Settings, unless it is nil, describes what all members of a group must agree
	// on. It reports chosen if the user gave them, and did not leave them to the group.
	Settings func() (description string, chosen bool)
	// Size, unless it is nil, returns about how many bytes a snapshot of the Machine
	// would take. It must be quick.
	Size func() int
	// KeepRows is set for a Machine that has rows. A Log that calls it keeps them itself. The
	// Machine's snapshots then leave them out, and Restore gets them from open.
	KeepRows func(open func() (store.Store, error))
	// Founding, unless it is nil, is called if the Log begins a new group, before
	// it stores anything. It is not called for a member that joins a group.
	Founding func()
	// Unapplied, unless it is nil, is shown each stored command that opening the Log
	// did not apply. The group may yet apply it, and may have acknowledged it.
	Unapplied func(command protocol.Message)
	// OnDisk, unless it is nil, is called if the Log is kept in a file system.
	OnDisk func(Disk)
	// Failed, unless it is nil, is told if the member can never take part in its group.
	Failed func(reason error)
}

// A Disk is the file system that a Log is kept in.
type Disk struct {
	// Space, unless it is nil, returns how many bytes are free, and how many the Log's directory uses.
	Space func() (free, used int64)
	// HasStore says that the rows are kept there, and not in memory.
	HasStore bool
}

// An Opener makes a Member's Log, and brings its Machine up to date.
type Opener func(Member) (Log, error)

// Open calls o. The nil Opener makes the default Log, which keeps nothing.
func (o Opener) Open(member Member) (Log, error) {
	if o != nil {
		return o(member)
	}
	if member.Founding != nil {
		member.Founding()
	}
	return direct{member}, nil
}

// direct is the Log of a lone member without a disk: a function call.
type direct struct{ Member }

func (d direct) Propose(_ context.Context, command protocol.Message) (protocol.Message, error) {
	return d.Machine.Apply(command)
}

func (direct) Start()                                              {}
func (direct) Confirm(context.Context) error                       { return nil }
func (direct) Lead(ctx context.Context, job func(context.Context)) { job(ctx) }
func (direct) Durable() bool                                       { return false }
func (direct) HandOver(context.Context)                            {}
func (direct) Close()                                              {}

func (d direct) Health() protocol.Health {
	return protocol.Health{Term: 1, Leader: d.Address, Members: []protocol.MemberHealth{{Address: d.Address, Up: true}}}
}

func (d direct) Handle(ctx context.Context, request protocol.LogRequest) (protocol.Message, error) {
	if watch, ok := request.(*protocol.Watch); ok {
		leading := protocol.Event{Term: 1, Role: protocol.Leader, Leader: d.Address}
		return Publish(ctx, watch, &trigger.Signal{}, func() protocol.Event { return leading }), nil
	}
	return nil, protocol.Refuse(protocol.Invalid, "%s is no member of a group; start it with --data-dir and --members", d.Address)
}

// watchLimit ends a Watch whose subscriber may have lost interest.
const watchLimit = 5 * time.Second

// Publish answers a Watch once the current event is news to it. Nothing is
// queued, so a slow subscriber gets only the latest.
func Publish(ctx context.Context, watch *protocol.Watch, changed *trigger.Signal, current func() protocol.Event) *protocol.Event {
	ctx, cancel := context.WithTimeout(ctx, watchLimit)
	defer cancel()
	_ = changed.Until(ctx, func() bool { return current() != watch.Seen })
	return new(current())
}
