// Package room keeps a server from outgrowing its memory or its disk.
package room

import (
	"shardkv/internal/ext"
	"shardkv/internal/protocol"
)

// rowOverhead is the memory that a row takes besides its key and its value.
const rowOverhead = 80

// Cost returns how much room some rows take, whose keys and values have so many bytes.
func Cost(rows, bytes uint64) uint64 { return bytes + rows*rowOverhead }

// Options configure a Guard.
type Options struct {
	MaxMemory int64         // 0 for no limit
	Version   func() uint64 // the cluster's
}

// A Guard watches the room of one member of a server.
type Guard struct {
	host    ext.Host
	options Options
}

// New returns the Guard for host.
func New(host ext.Host, options Options) *Guard { return &Guard{host: host, options: options} }

// Extension returns the server's hooks.
func (g *Guard) Extension() ext.Extension { return ext.Extension{Report: g.report} }

func (g *Guard) report(poll *protocol.Poll) {
	if g.options.Version() == protocol.Version1 {
		return
	}
	g.host.View(func(s ext.State) {
		stats := s.Store().Stats()
		poll.Figures.Bytes = uint64(stats.Bytes)
		if most := uint64(g.options.MaxMemory) / 4 * 3; most > 0 {
			poll.Figures.Limit, poll.Figures.Room = protocol.MemoryLimit, most-min(most, Cost(uint64(stats.Rows), uint64(stats.Bytes)))
		}
	})
}
