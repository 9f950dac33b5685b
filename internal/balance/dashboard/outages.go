package dashboard

import (
	"fmt"
	"strings"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

// layOutages finds the ranges that no call can reach. Calls go to the holder, so
// a dead owner matters only where nobody holds the range yet.
func (s *snapshot) layOutages() {
	for _, server := range s.Status.Servers {
		if server.State == stateDown {
			s.unavailable[server.Name] = nil
		}
	}
	var held keyspace.Set
	for _, holding := range s.Config.Holdings {
		held.Set(holding.Span, struct{}{})
		s.layOutage(s.Config.Groups[holding.Group].Name, holding.Span)
	}
	for _, shard := range s.Config.Shards {
		if owner := s.Config.Groups[shard.Group].Name; s.isDown(owner) {
			for _, gap := range held.Gaps(shard.Span) {
				s.layOutage(owner, gap)
			}
		}
	}
}

func (s *snapshot) layOutage(server string, span keyspace.Span) {
	if !s.isDown(server) {
		return
	}
	s.unavailable[server] = keyspace.Extend(s.unavailable[server], span)
	for i := s.slotAt(span.Start); s.startsWithin(i, span); i++ {
		s.slots[i].down = server
	}
}

func (s *snapshot) isDown(server string) bool {
	_, down := s.unavailable[server]
	return down
}

// outages has a sentence for each server that is down, with the advice that wait gives.
// Forcing out a server that is still alive loses the writes that it goes on taking.
func (s *snapshot) outages() (sentences []string) {
	for _, server := range s.Status.Servers {
		if server.State != stateDown {
			continue
		}
		effect, remedy := "It holds no range", "start it"
		if spans := s.unavailable[server.Name]; len(spans) > 0 {
			effect = "No call can reach " + s.Config.Placement.Summarize(spans)
		}
		if members := server.Health.Addresses(); len(members) > 1 {
			remedy = "start most of its members (" + strings.Join(members, ", ") + ")"
		}
		sentences = append(sentences, fmt.Sprintf("%s is down. %s: %s. It may only be cut off from the controller, so check that first. "+
			"Only if its data is gone for good, use leave %[1]s --force at the client.", server.Name, effect, remedy))
	}
	return sentences
}

// deadMembers names the dead members of groups that still serve. They share one
// sentence, because one dead machine may take a member from every group.
func (s *snapshot) deadMembers() []string {
	var dead []string
	name := func(group string, health protocol.Health) {
		for _, member := range health.Members {
			if !member.Up && health.Leader != "" && member.Address != health.Leader {
				dead = append(dead, member.Address+" of "+group)
			}
		}
	}
	name("the controller", s.Status.Controller)
	for _, server := range s.Status.Servers {
		name(server.Name, server.Health)
	}
	if len(dead) == 0 {
		return nil
	}
	return []string{"these members are down: " + strings.Join(dead, ", ") + "; start or replace each before its group loses another"}
}
