package dashboard

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"shardkv/internal/balance/balancer"
	"shardkv/internal/protocol"
)

const (
	maxServers   = 100
	maxDecisions = 30
	maxNotices   = 10

	stateUp   = "up"
	stateDown = "down"
)

// A view is all that the page shows. Every list and text in it is bounded.
type view struct {
	Config     uint64         `json:"config"`
	Placement  string         `json:"placement"`
	Balancer   string         `json:"balancer"` // off, on or paused
	Since      time.Time      `json:"since"`    // when the list of moves began
	Totals     totals         `json:"totals"`
	Strip      strip          `json:"strip"`
	Servers    list[server]   `json:"servers"`
	Controller group          `json:"controller"`
	Moves      list[move]     `json:"moves"`
	Decisions  list[decision] `json:"decisions"`
	Outages    list[string]   `json:"outages"`
	Losses     list[string]   `json:"losses"`
	Warnings   list[string]   `json:"warnings"`
}

type totals struct {
	Shards  int     `json:"shards"`
	Servers int     `json:"servers"`
	Up      int     `json:"up"`
	Keys    uint64  `json:"keys"`
	Rate    float64 `json:"rate"`
	Busiest float64 `json:"busiest"` // the highest rate of one server

	Estimated bool `json:"estimated"` // Keys may be out of date
}

type server struct {
	badge
	group
	State  string  `json:"state"`
	Shards int     `json:"shards"`
	Keys   uint64  `json:"keys"`
	Bytes  uint64  `json:"bytes"`
	Room   *uint64 `json:"room"` // nil for a server without a limit
	Rate   float64 `json:"rate"`
}

type group struct {
	Term    uint64   `json:"term"`
	Members []member `json:"members"`
}

type member struct {
	Address string `json:"address"`
	Role    string `json:"role"`
	Lag     uint64 `json:"lag"`
}

type decision struct {
	At   time.Time `json:"at"`
	Text string    `json:"text"`
}

func (d *Dashboard) view(s *snapshot, shown window) view {
	servers := s.servers()
	v := view{
		Config: s.Status.Number, Placement: s.Config.Placement.String(), Balancer: "off",
		Totals: total(servers), Strip: s.strip(shown),
		Servers: mostNotable(servers), Controller: describeGroup(s.Status.Controller),
		Moves: s.moves(d.journal.recent(), d.journal.allCauses()), Since: d.journal.since,
		Outages: listOf(s.outages(), maxNotices, sentence),
		Losses:  listOf(s.Status.Losses, maxNotices, s.describeLoss), Warnings: listOf(slices.Concat(s.Status.Warnings, s.deadMembers()), maxNotices, sentence),
	}
	v.Totals.Estimated = len(s.Status.Pending)+len(s.unavailable) > 0
	var decisions []balancer.Decision
	if d.options.Decisions != nil {
		decisions, v.Balancer = slices.Clone(d.options.Decisions()), "on"
		if s.Marks.Paused {
			v.Balancer = "paused"
		}
	}
	slices.Reverse(decisions)
	v.Decisions = listOf(decisions, maxDecisions, func(d balancer.Decision) decision { return decision{d.At, sentence(d.Text)} })
	return v
}

func (s *snapshot) servers() []server {
	owned := make([]int, len(s.Config.Groups))
	for _, shard := range s.Config.Shards {
		owned[shard.Group]++
	}
	shards := map[string]int{}
	for i, g := range s.Config.Groups {
		shards[g.Name] = owned[i]
	}
	servers := make([]server, len(s.Status.Servers))
	for i, line := range s.Status.Servers {
		servers[i] = server{
			badge: s.badge(line.Name), group: describeGroup(line.Health), State: line.State,
			Shards: shards[line.Name], Keys: line.Keys, Bytes: storedBytes(line, s.Loads[i]), Rate: decayedRate(s.Loads[i]),
		}
		if line.Figures.Limit != protocol.NoLimit {
			servers[i].Room = &line.Figures.Room
		}
	}
	return servers
}

// storedBytes falls back on the last count of the keys, which is all that a server reports before the upgrade.
func storedBytes(line protocol.ServerStatus, load protocol.Load) uint64 {
	var counted uint64
	for _, piece := range load.Stored {
		counted += piece.Bytes
	}
	return cmp.Or(line.Figures.Bytes, counted)
}

// decayedRate is steadier than load.Rate, and agrees with the strip.
func decayedRate(load protocol.Load) (rate float64) {
	for _, piece := range load.Requests {
		rate += perSecond(piece.Rate)
	}
	return rate
}

func total(servers []server) totals {
	t := totals{Servers: len(servers)}
	for _, server := range servers {
		t.Shards += server.Shards
		t.Keys += server.Keys
		t.Rate += server.Rate
		t.Busiest = max(t.Busiest, server.Rate)
		if server.State == stateUp {
			t.Up++
		}
	}
	return t
}

// mostNotable keeps the servers that are down or draining, and then the busiest.
func mostNotable(servers []server) list[server] {
	slices.SortStableFunc(servers, func(a, b server) int {
		// The states sort as down, draining, up.
		return cmp.Or(cmp.Compare(a.State, b.State), cmp.Compare(b.Rate, a.Rate))
	})
	kept := listOf(servers, maxServers, func(s server) server { return s })
	slices.SortFunc(kept.Items, func(a, b server) int { return a.Number - b.Number })
	return kept
}

func describeGroup(health protocol.Health) group {
	g := group{Term: health.Term, Members: make([]member, len(health.Members))}
	for i, m := range health.Members {
		role := stateDown
		switch {
		case health.Leader == "": // Only a leader reports on its group.
			role = "unknown"
		case m.Address == health.Leader:
			role = "leader"
		case m.Up:
			role = "follower"
		}
		g.Members[i] = member{label(m.Address), role, m.Lag}
	}
	return g
}

func (s *snapshot) describeLoss(loss protocol.Loss) string {
	return sentence(fmt.Sprintf("%s on %s: %s", s.Config.Placement.Summarize(loss.Spans), loss.Server, loss.Reason))
}
