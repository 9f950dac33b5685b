package client

import (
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
	for _, assignments := range [][]protocol.GroupSpan{config.Shards, config.Holdings} {
		for _, a := range assignments {
			servers.Set(a.Span, &config.Groups[a.Group])
		}
	}
	return &routes{config, servers.Table()}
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
		place, known := places[server]
		if !known {
			place, places[server] = len(batches), len(batches)
			batches = append(batches, batch{server, make([]int, 0, 2*len(indexes)/len(r.config.Groups))})
		}
		batches[place].indexes = append(batches[place].indexes, index)
	}
	return batches, ""
}
