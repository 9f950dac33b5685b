package server

import (
	"sync"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

// state is everything that a server knows, as a replica.Machine. One lock
// covers both "is this key mine?" and the read or write itself, so no request
// can slip between a check and a move.
type state struct {
	mu sync.RWMutex
	contents
}

type contents struct {
	id       uint64
	part     protocol.Assignment // of the adopted configuration
	changed  uint64              // the number of the last one that changed the part
	store    store               // of keys as the placement places them
	receipts receipts
	evicted  uint64

	// The store has keys of three kinds, told apart only by these.
	holdings keyspace.Map[holding]  // served
	incoming map[uint64]*staging    // staged for an open move, by its ID
	unwanted keyspace.Map[struct{}] // waiting to be swept

	frozen keyspace.Map[uint64] // holdings not served until this move closes
	copies map[uint64]*changes  // by move; only where the move is being driven
}

type holding struct {
	epoch uint64
	lost  bool // its data should have been here, and the controller has yet to hear
}

func newState() *state {
	return &state{contents: contents{store: newStore(), receipts: receipts{}, incoming: map[uint64]*staging{}, copies: map[uint64]*changes{}}}
}

// Apply is how a command changes the state. Only the field copies changes without one.
func (s *state) Apply(command protocol.Message) (protocol.Message, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var err error
	switch c := command.(type) {
	case *protocol.Write:
		if c.Op == protocol.PutEach {
			return s.putEach(c)
		}
		return s.write(c)
	case *protocol.Assignment:
		s.adopt(c)
	case *protocol.Chunk:
		err = s.stage(c)
	case *protocol.Freeze:
		err = s.freeze(c.Move)
	case *protocol.CollectGarbage:
		s.sweep()
	case *protocol.AgeDedupRecords:
		s.receipts.age()
	case *protocol.Identify:
		if s.id == 0 {
			s.id = c.ID
		}
	default:
		err = s.applyExtra(command)
	}
	if err != nil {
		return nil, err
	}
	return &protocol.Done{}, nil
}

// admit refuses a request unless every key is served here right now.
func (s *state) admit(keys []string) error {
	for _, key := range keys {
		if _, held := s.holdings.At(key); !held {
			return s.refuse(protocol.NotHeld, "it does not hold %.80q", s.part.Placement.Key(key))
		}
		// Reads are refused too: once the commit is out, the new holder may have taken a write.
		if _, frozen := s.frozen.At(key); frozen {
			return s.refuse(protocol.Frozen, "%.80q is being handed over, and the controller has not said how that ended", s.part.Placement.Key(key))
		}
	}
	return nil
}

func (s *state) refuse(code protocol.Code, format, what string) error {
	refusal := protocol.Refuse(code, format, what)
	refusal.Config = s.part.Version.Number
	return refusal
}

func (s *state) read(r *protocol.Read) (protocol.Message, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	keys := s.part.Placement.PlaceAll(r.Keys)
	if err := s.admit(keys); err != nil {
		return nil, err
	}
	results, size := make([]protocol.Result, len(keys)), 0
	for i, key := range keys {
		item, found := s.store.get(key)
		if results[i] = (protocol.Result{Found: found, Value: item.Value, Tag: item.Tag}); r.Bare {
			results[i].Value, results[i].Size = "", uint64(len(item.Value))
		}
		size += len(r.Keys[i]) + len(results[i].Value)
	}
	if err := r.CheckReply(size); err != nil {
		return nil, err
	}
	return &protocol.Results{Results: results}, nil
}

// adopted returns the server's part of the configuration that it acts on.
func (s *state) adopted() protocol.Assignment {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.part
}

func (s *state) changedSince(number uint64) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.changed > number
}

func (s *state) number() uint64 {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.part.Version.Number
}
