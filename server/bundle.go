package server

import (
	"context"

	"shardkv/internal/protocol"
)

// serveBundle answers several callers' Gets or Puts at once. It never waits for
// a poll or a thaw, which may concern only one of them: refused, each comes again alone.
func (s *Server) serveBundle(ctx context.Context, bundle protocol.Message, theirs uint64) (reply protocol.Message, err error) {
	if err = s.compareConfigs(ctx, s.state.number(), theirs, false); err != nil {
		return nil, err
	}
	switch r := bundle.(type) {
	case *protocol.Read:
		reply, err = s.read(ctx, r)
	case *protocol.Write:
		reply, err = s.write(ctx, r)
	}
	if err == nil {
		s.requests.Add(uint64(protocol.Calls(bundle)))
	}
	return reply, err
}

// putEach makes each Put of a bundle under its own ticket, just as if it had come alone.
func (s *state) putEach(bundle *protocol.Write) (protocol.Message, error) {
	keys := s.part.Placement.PlaceAll(bundle.Keys)
	if err := s.admit(keys); err != nil {
		return nil, err
	}
	reply := &protocol.Results{Results: make([]protocol.Result, len(keys))}
	for i, requestID := range bundle.RequestIDs {
		put := protocol.Write{RequestID: requestID, Values: bundle.Values[i : i+1]}
		own := make([]protocol.Result, 1) // Its receipt must not keep the others alive.
		// It fails only if the caller has gone on to a later write, and so is not listening.
		_, _ = s.writeOnce(&put, []string{keys[i]}, own)
		reply.Results[i] = own[0]
	}
	return reply, nil
}
