package common

import (
	"maps"
	"slices"
	"strings"

	"shardkv/internal/keyspace"
)

// A Config says which server owns each shard. It never changes: the controller
// makes a new one with a higher number. The zero Config has no servers.
type Config struct {
	number    uint64
	shards    map[string][]Shard // by server, in key order
	owners    keyspace.Map[string]
	placement keyspace.Placement
}

// NewConfig returns the configuration in which each server owns the given
// shards. No two of them may overlap.
func NewConfig(number uint64, shards map[string][]Shard) (Config, error) {
	c := Config{number: number, shards: make(map[string][]Shard, len(shards))}
	for server, owned := range shards {
		c.shards[server] = nil
		for _, shard := range owned {
			for shared, other := range c.owners.Within(shard.span) {
				return Config{}, invalid("%s is given to %s and again to %s; give each range once", shared, other, server)
			}
			c.owners.Set(shard.span, server)
		}
	}
	for span, server := range c.owners.All() {
		c.shards[server] = append(c.shards[server], Shard{span})
	}
	return c, nil
}

// Number returns the configuration's place in the cluster's history.
func (c Config) Number() uint64 { return c.number }

// Servers returns the name of every server, in byte order.
func (c Config) Servers() []string { return slices.Sorted(maps.Keys(c.shards)) }

// Shards returns what a server owns, in key order.
func (c Config) Shards(server string) []Shard { return slices.Clone(c.shards[server]) }

// GetServer returns the server that owns key, if any does.
func (c Config) GetServer(key string) (name string, ok bool) {
	return c.owners.At(c.placement.Place(key))
}

// String prints a line for each server: "NAME: [0, K], [Y, Z]", or under hash
// placement "NAME: 33.1% of the ring".
func (c Config) String() string {
	var text strings.Builder
	for _, server := range c.Servers() {
		var spans []keyspace.Span
		for _, shard := range c.shards[server] {
			spans = append(spans, shard.span)
		}
		text.WriteString(server + ": " + c.placement.Format(spans) + "\n")
	}
	return text.String()
}
