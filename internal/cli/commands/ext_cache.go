package commands

import (
	"slices"

	"shardkv/client"
)

// evictionColumns has a column only once some server has evicted a key, so
// that a cluster that is not a cache does not show it.
func evictionColumns(servers []client.ServerStatus) []column {
	hasEvicted := func(s client.ServerStatus) bool { return s.Evictions > 0 }
	if !slices.ContainsFunc(servers, hasEvicted) {
		return nil
	}
	return []column{{"EVICTIONS", func(s client.ServerStatus) any { return s.Evictions }}}
}
