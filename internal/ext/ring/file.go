package ring

import (
	"fmt"
	"slices"
	"strings"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

// A File is a checked ring file. It describes a cluster whose members are
// fixed, and which therefore needs no controller.
type File struct {
	Cluster      string // a name that keeps clients from another ring at the same addresses, or ""
	VirtualNodes int
	Shards       []protocol.Group // by name, with their members in byte order
}

// Fingerprint covers what decides where a key goes. Addresses do not, so a
// member can be replaced. It serves as the number of the ring's configuration.
func (r *File) Fingerprint() uint64 {
	return keyspace.Hash(fmt.Sprint(r.VirtualNodes, " ", strings.Join(r.names(), " ")))>>32 | 1<<32
}

// version names the ring's one config.
func (r *File) version() protocol.Version {
	version := protocol.Version{Number: r.Fingerprint()}
	if r.Cluster != "" {
		version.Cluster = keyspace.Hash(r.Cluster) | 1 // 0 would mean no name.
	}
	return version
}

func (r *File) names() []string {
	names := make([]string, len(r.Shards))
	for i, shard := range r.Shards {
		names[i] = shard.Name
	}
	return names
}

// ShardAt returns the shard that has a member at address.
func (r *File) ShardAt(address string) (protocol.Group, error) {
	for _, shard := range r.Shards {
		if slices.Contains(shard.Members, address) {
			return shard, nil
		}
	}
	return protocol.Group{}, fmt.Errorf("the ring file has no member at %s; add it, or give its address in the file with --advertise", address)
}

// Config returns the configuration that a controller would give for this ring.
func (r *File) Config() *protocol.Config {
	config := &protocol.Config{
		Version: r.version(), Placement: keyspace.ByHash,
		Groups: r.Shards, Joined: uint64(len(r.Shards)),
	}
	if r.Cluster != "" {
		config.ClusterVersion = protocol.Version2 // A server of version 1 cannot have read this file.
	}
	ring, names := Ring{VirtualNodes: r.VirtualNodes}, r.names()
	ring.Add(names...)
	for arc, name := range ring.Arcs(keyspace.Span{}) {
		index, _ := slices.BinarySearch(names, name)
		config.Shards = append(config.Shards, protocol.GroupSpan{Span: arc, Group: uint64(index)})
	}
	config.Holdings = config.Shards
	return config
}
