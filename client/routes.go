package client

import (
	"fmt"
	"strings"

	"shardkv/common"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

// routes is a configuration in the form that finds a key's server. It never changes.
type routes struct {
	config  *protocol.Config
	servers keyspace.Table[*protocol.Group]
}

func newRoutes(config *protocol.Config) *routes {
	var servers keyspace.Map[*protocol.Group]
	// A key goes to its holder. While it has none it goes to its owner, whom the
	// request prompts to poll and be granted the span.
	for _, assignments := range [][]protocol.Assignment{config.Shards, config.Holdings} {
		for _, a := range assignments {
			servers.Set(a.Span, &config.Groups[a.Group])
		}
	}
	return &routes{config, servers.Table()}
}

// holdings returns where there may be keys, by server.
func (r *routes) holdings() map[*protocol.Group][]keyspace.Span {
	held := map[*protocol.Group][]keyspace.Span{}
	for _, a := range r.config.Holdings {
		server := &r.config.Groups[a.Group]
		held[server] = keyspace.Extend(held[server], a.Span)
	}
	return held
}

// givesWayTo reports whether config should replace r. Within a cluster a client
// never goes back. It follows a controller that has started a new cluster only
// once that has data, since the old servers still serve what they hold.
func (r *routes) givesWayTo(config *protocol.Config) bool {
	if config.Version.Cluster == r.config.Version.Cluster {
		return config.Version.Number > r.config.Version.Number
	}
	return len(config.Holdings) > 0 || len(r.servers) == 0
}

// A batch is the keys of a request that go to one server.
type batch struct {
	server  *protocol.Group
	indexes []int
}

// split groups the keys at the given indexes by server, keeping their order.
// If a key has no server, it returns that key instead.
func (r *routes) split(keys []string, indexes []int) (batches []batch, unowned string) {
	if len(indexes) == 1 { // the common case, which needs no sorting out
		if server, ok := r.servers.At(r.config.Placement.Place(keys[indexes[0]])); ok {
			return []batch{{server, indexes}}, ""
		}
	}
	places := map[*protocol.Group]int{}
	for _, index := range indexes {
		server, ok := r.servers.At(r.config.Placement.Place(keys[index]))
		if !ok {
			return nil, keys[index]
		}
		if _, known := places[server]; !known {
			places[server] = len(batches)
			batches = append(batches, batch{server, make([]int, 0, 2*len(indexes)/len(r.config.Groups))})
		}
		b := &batches[places[server]]
		b.indexes = append(b.indexes, index)
	}
	return batches, ""
}

func (r *routes) noOwner(key string) error {
	var advice string
	switch first := keyspace.Position(key[:1]); {
	case r.config.Placement == keyspace.ByHash:
		advice = "start a server"
	case r.config.Joined == 0 || len(r.config.Groups) == 0:
		advice = "start a server, and give it a range with move or balance"
	case strings.Contains("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ", first):
		advice = fmt.Sprintf("assign its range, for example: move %s %s %s", r.config.Groups[0].Name, first, first)
	default:
		advice = "assign every range, for example with: balance"
	}
	return &failure{kind: ErrNoOwner, text: fmt.Sprintf("no server owns %.80q; %s", key, advice)}
}

// publicConfig returns who owns what, which is all that Query shows.
func publicConfig(config *protocol.Config) (common.Config, error) {
	shards := map[string][]common.Shard{}
	for i, group := range config.Groups {
		if uint64(i) < config.Joined {
			shards[group.Name] = nil
		}
	}
	for _, a := range config.Shards {
		shard, err := common.ShardBetween(a.Span.Start, a.Span.End)
		if err != nil {
			return common.Config{}, err
		}
		owner := config.Groups[a.Group].Name
		shards[owner] = append(shards[owner], shard)
	}
	if config.Placement == keyspace.ByHash {
		return common.NewHashConfig(config.Version.Number, shards)
	}
	return common.NewConfig(config.Version.Number, shards)
}
