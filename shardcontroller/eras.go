package shardcontroller

import (
	"slices"

	"shardkv/internal/protocol"
)

// An era is one leader's time in office, and has a random ID. Numbers alone
// would not show that a controller has been restored from an old backup.

func (s *state) startEra(id uint64) *protocol.Refusal {
	s.eras = append(s.eras, protocol.LeaderTerm{ID: id, FirstNumber: s.number})
	return nil
}

func (s *state) version() protocol.Version {
	return protocol.Version{Cluster: s.eras[0].ID, LeaderTerm: s.eras[len(s.eras)-1].ID, Number: s.number}
}

// made reports whether v is one of this controller's own past configurations.
func (s *state) made(v protocol.Version) bool {
	last := s.number
	for _, e := range slices.Backward(s.eras) {
		if e.ID == v.LeaderTerm {
			return v.Number <= last
		}
		last = e.FirstNumber - 1
	}
	return false
}
