package commands

import (
	"slices"

	"shardkv/client"
	"shardkv/internal/ext/room"
)

// sizeColumns has columns only once some server stores a megabyte, or has little room.
func sizeColumns(servers []client.ServerStatus) []column {
	matters := func(s client.ServerStatus) bool { return s.Bytes >= 1<<20 || s.Limit != "" && s.Room < 256<<20 }
	if !slices.ContainsFunc(servers, matters) {
		return nil
	}
	return []column{
		{"BYTES", func(s client.ServerStatus) any { return room.Size(s.Bytes) }},
		{"ROOM", func(s client.ServerStatus) any {
			if s.Limit == "" {
				return "-"
			}
			return room.Size(s.Room)
		}},
	}
}
