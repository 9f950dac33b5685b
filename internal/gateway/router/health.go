package router

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"shardkv/client"
)

// health is what /healthz says.
type health struct {
	Status string        `json:"status"` // "ok", "degraded" or "unknown"
	Shards []shardHealth `json:"shards"`
	Detail string        `json:"detail,omitempty"` // why it is not ok
}

type shardHealth struct {
	Name   string `json:"name"`
	Leader string `json:"leader"` // empty while there is none
}

// encode adds the warnings about the router's own certificates and token.
func (h health) encode(warnings []string) []byte {
	encoded, _ := json.Marshal(struct {
		health
		Warnings []string `json:"warnings,omitempty"`
	}{h, warnings}) // Strings always encode.
	return encoded
}

// A healthCheck remembers the last shards, for when the controller is away.
type healthCheck struct {
	mu   sync.Mutex
	last []shardHealth
}

func (c *healthCheck) report(ctx context.Context, kv *client.ShardKvClient) health {
	ctx, cancel := context.WithTimeout(ctx, healthTimeout)
	defer cancel()
	status, err := kv.Status(ctx)

	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		return health{"unknown", append([]shardHealth{}, c.last...), err.Error()}
	}
	report := healthOf(status)
	c.last = report.Shards
	return report
}

func healthOf(status client.Status) health {
	shards := make([]shardHealth, len(status.Servers))
	for i, server := range status.Servers {
		shards[i] = shardHealth{server.Name, server.Leader}
	}
	slices.SortFunc(shards, func(a, b shardHealth) int { return strings.Compare(a.Name, b.Name) })
	if len(shards) == 0 {
		return health{"degraded", shards, "no server has joined"}
	}
	var leaderless []string
	for _, shard := range shards {
		if shard.Leader == "" {
			leaderless = append(leaderless, shard.Name)
		}
	}
	if len(leaderless) > 0 {
		reasons := append([]string{"no leader for " + strings.Join(leaderless, ", ")}, status.Warnings...)
		return health{"degraded", shards, strings.Join(reasons, "; ")}
	}
	if readOnly := findReadOnly(status); len(readOnly) > 0 {
		return health{"degraded", shards, "a full or failed disk at " + strings.Join(readOnly, ", ")}
	}
	return health{Status: "ok", Shards: shards}
}

func findReadOnly(status client.Status) (names []string) {
	// A lone controller that answers lists itself as not up if it cannot write.
	if members := status.Controller.Members; len(members) == 1 && !members[0].Up {
		names = append(names, "the controller")
	}
	for _, server := range status.Servers {
		if server.State == "read-only" {
			names = append(names, server.Name)
		}
	}
	return names
}
