// Package ext is the seam between the core and its extensions. The core calls
// the hooks that are declared here, and knows no extension by name. Each package
// below this one is an extension, which a reader of the core may skip.
//
// The file options.go in server, in shardcontroller and in client decides which
// extensions there are.
package ext

import (
	"context"
	"iter"
	"slices"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/replica"
	"shardkv/internal/rpc"
	"shardkv/internal/store"
)

// An Extension adds something to a server. Any of its hooks may be nil. Where
// there are several extensions, a request or a command meets the first one first.
type Extension struct {
	// Serve is put around the server's handler of requests.
	Serve rpc.Middleware
	// Apply is put around the server's handler of logged commands.
	Apply func(next Applier) Applier
	// Read is put around the state's answer to a Read.
	Read func(next Reader) Reader
	// OnWrite hears of each change to a row, served or not, while the state is locked.
	// It does not hear of the values in a span that is deleted whole.
	OnWrite func(store.Change)
	// Lead runs while this member acts for its group. It returns when ctx ends, or sooner.
	Lead func(ctx context.Context)

	// Report adds to the poll that the server is about to send.
	Report func(*protocol.Poll)
	// Polled sees the controller's reply before the server does. An error fails the poll.
	Polled func(context.Context, *protocol.Assignment) error
	// Call is put around the server's calls to the controller.
	Call rpc.Middleware
	// Sending adds to a chunk of a move before it is sent.
	Sending func(*protocol.Chunk)

	// Save adds to a snapshot, and Restore runs once the state has been replaced
	// by one. Both hold the state's lock.
	Save    func(*protocol.ServerState)
	Restore func(State, *protocol.ServerState) error
}

// An Applier applies one logged command, while it holds the state's lock.
//
// Every member of a group must come to the same state. So whatever an Applier
// changes through tx may depend only on the state and the command, and never on
// a clock or on a member's own options. It must not wait for anything.
type Applier func(tx Tx, command protocol.Message) (protocol.Message, error)

// A Reader answers a Read, while it holds the state's lock for reading.
type Reader func(s State, r *protocol.Read) (protocol.Message, error)

// Handler returns handle inside the extensions' Serve hooks.
func Handler(extensions []Extension, handle rpc.Handler) rpc.Handler {
	for _, extension := range slices.Backward(extensions) {
		if extension.Serve != nil {
			handle = extension.Serve(handle)
		}
	}
	return handle
}

// Caller returns call inside the extensions' Call hooks.
func Caller(extensions []Extension, call rpc.Handler) rpc.Handler {
	for _, extension := range slices.Backward(extensions) {
		if extension.Call != nil {
			call = extension.Call(call)
		}
	}
	return call
}

// Apply returns apply inside the extensions' Apply hooks.
func Apply(extensions []Extension, apply Applier) Applier {
	for _, extension := range slices.Backward(extensions) {
		if extension.Apply != nil {
			apply = extension.Apply(apply)
		}
	}
	return apply
}

// Read returns read inside the extensions' Read hooks.
func Read(extensions []Extension, read Reader) Reader {
	for _, extension := range slices.Backward(extensions) {
		if extension.Read != nil {
			read = extension.Read(read)
		}
	}
	return read
}

// Watcher returns a Batch that tells the extensions' OnWrite hooks of its changes.
func Watcher(extensions []Extension) *store.Watcher {
	w := &store.Watcher{}
	for _, extension := range extensions {
		if extension.OnWrite != nil {
			w.Hooks = append(w.Hooks, extension.OnWrite)
		}
	}
	return w
}

// A Host is the running server, as an extension sees it.
type Host interface {
	Name() string
	Addr() string
	// Log is nil until the server starts to serve. An extension changes the
	// state only by proposing a command to it.
	Log() replica.Log
	// View calls look with the state locked for reading. Writes wait meanwhile,
	// so look must be quick, and must not call the Host.
	View(look func(State))
	// ServeView answers a request with look, under the rules of a Get. The server
	// confirms that it leads, catches up with the caller's config, and calls look
	// again after a freeze.
	ServeView(ctx context.Context, callerConfig uint64, look func(State) (protocol.Message, error)) (protocol.Message, error)
	// ServeWrite logs a command under the rules of a Put. It waits for a freeze to
	// end, and a move that has fallen behind slows it as it would slow the write like.
	ServeWrite(ctx context.Context, callerConfig uint64, command protocol.Message, like *protocol.Write) (protocol.Message, error)
	// ServeNow answers a Read or a Write that stands for several calls. It
	// refuses where the server would otherwise wait for a poll or a freeze.
	ServeNow(ctx context.Context, request protocol.Message, calls int) (protocol.Message, error)
	// Serving reports whether the controller has confirmed what the server holds.
	Serving() bool
	// CallController makes one call to the server's controller, which it must have.
	CallController(ctx context.Context, request protocol.Message) (protocol.Message, error)
	// Report returns what the server would tell the controller now.
	Report() *protocol.Poll
}

// RowsPerView is how many rows one View may visit while writes wait.
const RowsPerView = 2048

// State is a server's state while it is locked. It must not be kept or changed.
// Its keys are placed: see keyspace.Placement.
type State interface {
	// ID is the server's, which lives and dies with its data.
	ID() uint64
	// Config is what the server knows of the config that it has applied.
	Config() *protocol.Assignment
	// ChangedIn is the number of the last config that changed anything here.
	ChangedIn() uint64

	// Store also has rows that are not served: staged ones and orphaned ones.
	Store() store.Source
	// KeyCount leaves out the staged keys.
	KeyCount() int
	// Collecting reports whether orphaned rows are still waiting to be deleted.
	Collecting() bool

	// CheckServed refuses unless every key is held here, and is not frozen.
	CheckServed(keys ...string) error
	// Held yields the holdings that overlap window, cut to fit it.
	Held(window keyspace.Span) iter.Seq[keyspace.Span]
	// HeldSpans returns all the holdings, with neighbours joined.
	HeldSpans() []keyspace.Span
	// Frozen is like Held for the frozen spans, and gives each one's move.
	Frozen(window keyspace.Span) iter.Seq2[keyspace.Span, uint64]
	// Received returns the incoming moves whose last chunk has arrived.
	Received() []protocol.OpenMove
	// Recall finds the deduplication record of a request, and refuses a request that
	// its caller has gone on from.
	Recall(id protocol.RequestID, key string) (result protocol.Result, found bool, err error)
}

// A Tx is the state during one command. What is changed through it goes along
// with any move that is under way. Call CheckServed before changing a key.
type Tx interface {
	State
	Get(id protocol.RowID) (row protocol.Row, found bool)
	Put(row protocol.Row) (old protocol.Row, found bool)
	Delete(id protocol.RowID)
	// WriteOnce applies w to its placed keys, unless its request ID shows that it
	// has been applied before.
	WriteOnce(w *protocol.Write, keys []string) (protocol.Results, error)
	// Remember makes result the deduplication record of a request, which moves with key.
	Remember(id protocol.RequestID, key string, result protocol.Result)
}

// An Observer is a network that looks inside the programs that run on it. The
// simulated network is one, so that the lab can draw them.
type Observer interface {
	ObserveServer(address string, view View)
	ObserveController(address string, config func() *protocol.Config)
}

// A View is Host.View.
type View func(look func(State))

// A Policy decides who owns what when a cluster's membership changes. The
// controller has one: ranges by default, or a hash ring. Its methods run inside
// logged commands, so they must be deterministic.
type Policy interface {
	// CheckJoin refuses one more server, if there is no room for it.
	CheckJoin(owners Owners) *protocol.Refusal
	// CheckMove refuses an operator's Move, if the policy allows none.
	CheckMove() *protocol.Refusal
	// Joined gives a new member its share.
	Joined(owners Owners, name string)
	// Left hears which shards a former member owned. They have just been given to
	// one successor, and the policy may spread them further.
	Left(owners Owners, name string, shards []keyspace.Span)
	// Balance divides the whole keyspace among the members, of which there is one at least.
	Balance(owners Owners)
}

// Owners is the controller's table of who owns what.
type Owners interface {
	// Members returns the servers that have joined, in byte order.
	Members() []string
	// Assign makes span one shard of a member.
	Assign(span keyspace.Span, owner string)
}
