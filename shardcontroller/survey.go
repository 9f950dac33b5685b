package shardcontroller

import "shardkv/internal/protocol"

// survey gathers what a balancer or a dashboard needs.
func (t term) survey() *protocol.Survey {
	s := t.state
	s.mu.RLock()
	defer s.mu.RUnlock()
	survey := &protocol.Survey{Config: *t.currentConfig(), Status: *t.status()}
	survey.Loads = make([]protocol.Load, len(survey.Status.Servers))
	for i, line := range survey.Status.Servers {
		if poll, up := t.presence.last(s.servers[line.Name].Group); up {
			survey.Loads[i] = poll.Load
		}
	}
	return survey
}
