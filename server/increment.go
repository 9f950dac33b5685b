package server

import (
	"strconv"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

// increment adds the number that is item's value to old's, or to 0 for a new key.
func (s *state) increment(old, item protocol.Row, result *protocol.Result) {
	if !result.Found {
		old.Value = "0"
	}
	if item.Value, result.Obstacle = add(old.Value, item.Value); result.Obstacle == protocol.NoObstacle {
		s.store.put(item)
		result.Value = item.Value
	}
}

func add(first, second string) (sum string, obstacle protocol.Obstacle) {
	a, aIsInteger := keyspace.ParseInteger(first)
	b, bIsInteger := keyspace.ParseInteger(second)
	switch {
	case !aIsInteger || !bIsInteger:
		return "", protocol.NotInteger
	case a+b > a != (b > 0):
		return "", protocol.Overflow
	}
	return strconv.FormatInt(a+b, 10), protocol.NoObstacle
}
