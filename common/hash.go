package common

import "shardkv/internal/keyspace"

// NewHashConfig is NewConfig for hash placement, where a shard is an arc of a
// ring: a range of keys' hashes, written as 16 hex digits.
func NewHashConfig(number uint64, arcs map[string][]Shard) (Config, error) {
	c, err := NewConfig(number, arcs)
	c.placement = keyspace.ByHash
	return c, err
}

// Hashed reports whether keys are placed by their hashes.
func (c Config) Hashed() bool { return c.placement == keyspace.ByHash }
