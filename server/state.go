package server

import (
	"fmt"
	"sync"

	"shardkv/internal/ext"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/store"
	"shardkv/internal/trigger"
)

// state is everything that a server knows. Its methods take no lock, call no
// other process and read no clock. So the same commands in the same order always
// give the same state, which is what lets a group of servers share one.
type state struct {
	id        uint64              // A server that restarts without its data gets a new one.
	config    protocol.Assignment // what this server knows of the config that it has applied
	changedIn uint64              // the number of the last config that changed anything here
	dedup     dedupTable

	store store.Store
	batch store.Batch // the store's changes, while a command is being applied

	// The store has rows of three kinds, and only these fields tell them apart.
	holdings keyspace.Map[holding]    // served, unless frozen
	incoming map[uint64]*incomingMove // staged for an open move, by its ID
	orphaned keyspace.Set             // waiting to be deleted

	frozen  keyspace.Map[uint64]  // holdings that are not served until this move closes
	changes map[uint64]*changeSet // by outgoing move; kept only by the process that sends it
}

// A holding is a span whose data is here.
type holding struct {
	epoch uint64 // see protocol.Holding
	lost  bool   // Its data should have been here, and the controller has yet to hear.
}

func newState() *state {
	return &state{store: store.NewMemory(), dedup: dedupTable{}, incoming: map[uint64]*incomingMove{}, changes: map[uint64]*changeSet{}}
}

// apply changes the state by one command.
func (s *state) apply(command protocol.Message) (protocol.Message, error) {
	var err error
	switch c := command.(type) {
	case *protocol.Write:
		return s.write(c)
	case *protocol.Assignment:
		s.applyConfig(c)
	case *protocol.Chunk:
		err = s.stage(c)
	case *protocol.Freeze:
		err = s.freeze(c.Move)
	case *protocol.CollectGarbage:
		s.deleteSomeOrphans()
	case *protocol.AgeDedupRecords:
		s.dedup.age()
	case *protocol.Identify:
		if s.id == 0 {
			s.id = c.ID
		}
	default:
		err = protocol.Refuse(protocol.Invalid, "%T is not a server's command", command)
	}
	if err != nil {
		return nil, err
	}
	return &protocol.Done{}, nil
}

// checkServed refuses a request unless every key is served here right now.
func (s *state) checkServed(keys []string) error {
	for _, key := range keys {
		if !s.holdings.Has(key) {
			return s.refuse(protocol.NotHeld, "it does not hold %.80q", key)
		}
		// Reads are refused too. Once the commit has been sent, the new holder may
		// already have accepted a write, and our copy would be stale.
		if s.frozen.Has(key) {
			return s.refuse(protocol.Frozen, "%.80q is being handed over, and the controller has not said how that ended", key)
		}
	}
	return nil
}

func (s *state) refuse(code protocol.Code, format, key string) error {
	refusal := protocol.Refuse(code, format, s.config.Placement.Key(key))
	refusal.Config = s.config.Version.Number
	return refusal
}

// heldSpans returns the holdings, with neighbours joined.
func (s *state) heldSpans() (spans []keyspace.Span) {
	for span := range s.holdings.All() {
		spans = keyspace.Extend(spans, span)
	}
	return spans
}

// keyCount counts the keys that are held, and any that are waiting to be deleted.
func (s *state) keyCount() int {
	keys := s.store.Stats().Keys
	for _, move := range s.incoming {
		keys -= move.keys
	}
	return keys
}

// A machine is the state behind its lock, as a replica.Machine.
//
// One lock covers both the question "is this key mine?" and the read or write
// itself. With two locks, a move could take the key away between the two, and
// the write would be acknowledged and then deleted.
type machine struct {
	mu     sync.RWMutex
	state  *state
	broken error // The store has failed, so the state may be half changed.

	openRows func() (store.Store, error) // nil unless the rows are on disk: see replica.Member

	extensions []ext.Extension
	applier    ext.Applier // state.apply, inside the extensions
	reader     ext.Reader  // and state.read
	watcher    *store.Watcher

	// A worker is taken only around the state itself. So a request that waits for
	// a freeze to end, or for the log, does not keep others from running.
	workers       chan struct{}
	configApplied trigger.Signal
}

func newMachine(workers int, extensions []ext.Extension) *machine {
	m := &machine{state: newState(), extensions: extensions, workers: make(chan struct{}, workers)}
	m.applier = ext.Apply(extensions, func(_ ext.Tx, command protocol.Message) (protocol.Message, error) {
		return m.state.apply(command)
	})
	m.reader = ext.Read(extensions, func(_ ext.State, r *protocol.Read) (protocol.Message, error) { return m.state.read(r) })
	m.watcher = ext.Watcher(extensions)
	return m
}

// Apply is how the log changes the state.
func (m *machine) Apply(command protocol.Message) (protocol.Message, error) {
	switch command.(type) {
	case *protocol.Write:
		m.workers <- struct{}{}
		defer func() { <-m.workers }()
	case *protocol.Assignment:
		defer m.configApplied.Notify()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.broken != nil {
		return nil, m.broken
	}
	m.state.batch = m.watcher.Watch(m.state.store)
	reply, refusal := m.applier(lockedState{m.state}, command)
	if err := m.state.batch.Commit(); err != nil {
		m.broken = fmt.Errorf("the store has failed: %w", err)
		return nil, m.broken
	}
	return reply, refusal
}

func (m *machine) read(r *protocol.Read) (protocol.Message, error) {
	m.workers <- struct{}{}
	defer func() { <-m.workers }()
	m.mu.RLock()
	defer m.mu.RUnlock()
	if m.broken != nil {
		return nil, m.broken
	}
	return m.reader(lockedState{m.state}, r)
}

// view calls look with the state locked for reading.
func (m *machine) view(look func(*state)) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	look(m.state)
}

func (m *machine) config() (config protocol.Assignment) {
	m.view(func(s *state) { config = s.config })
	return config
}

func (m *machine) configNumber() (number uint64) {
	m.view(func(s *state) { number = s.config.Version.Number })
	return number
}

func (m *machine) changedSince(number uint64) (changed bool) {
	m.view(func(s *state) { changed = s.changedIn > number })
	return changed
}

func (m *machine) close() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.state.store.Close()
}
