package server

import "shardkv/internal/protocol"

// report returns what the server tells the controller with each poll.
func (s *Server) report() *protocol.Poll {
	poll := &protocol.Poll{
		Health: s.log.Health(), IntervalMillis: uint64(s.pollInterval.Milliseconds()),
		Requests: s.requests.Load(), Exiting: s.exiting.Load(), Load: s.loadReport(),
	}
	poll.Sent, _ = s.movers.progress()
	poll.Sender = s.sender()
	s.state.report(poll)
	return poll
}

func (s *state) report(poll *protocol.Poll) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	poll.Keys, poll.Evictions, poll.Collecting = uint64(s.unstagedKeys()), s.evicted, s.unwanted.Len() > 0
	for i, sent := range poll.Sent {
		if move, open := s.outgoing(sent.Move); open {
			_, poll.Sent[i].Frozen = s.frozen.At(move.Spans[0].Start)
		}
	}
	for span, h := range s.holdings.All() {
		if h.lost {
			poll.Lost = append(poll.Lost, protocol.Holding{Span: span, Epoch: h.epoch})
		}
	}
}

func (s *Server) sender() protocol.Sender {
	members := s.log.Health().Addresses()
	s.state.mu.RLock()
	defer s.state.mu.RUnlock()
	group := protocol.Group{Name: s.name, ID: s.state.id, Members: members}
	return protocol.Sender{Group: group, Durable: s.log.Durable(), Version: s.state.part.Version}
}
