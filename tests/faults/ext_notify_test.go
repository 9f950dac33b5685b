package faults

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"shardkv/internal/protocol"
)

func TestAMoveDoesNotWaitForItsSendersPoll(t *testing.T) {
	simulateLayout(t, disks, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		time.Sleep(time.Second)
		// Of two moves that are half an interval apart, one would wait at least that long.
		for _, move := range [][2]string{{"a", "b"}, {"b", "c"}} {
			began := time.Now()
			w.move(move[1], "[A, Z]")
			w.awaitEvent(move[0], "move-begun")
			assert.Less(t, time.Since(began), protocol.DefaultPollInterval/4)
			time.Sleep(time.Until(began.Add(9 * protocol.DefaultPollInterval / 2)))
		}
	})
}
