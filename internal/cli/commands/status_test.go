package commands

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"shardkv/client"
)

// The transcripts cannot hold a move still for long enough to print it.
func TestFormatStatus(t *testing.T) {
	assert.Equal(t, `Configuration 12
SERVER      STATE     KEYS  REQUESTS
bear:713    draining  120   5012
tiger:9999  up        0     0
Move 7: [A, G], [Y, Z] from bear:713 to tiger:9999 (keys sent: 40)
Waiting for a move
Lost: [0, 9] on elephant:4000: it restarted
Warning: take care
`, formatStatus(client.Status{
		Version:    12,
		Controller: client.ServerStatus{Name: "controller"},
		Servers: []client.ServerStatus{
			{Name: "bear:713", State: "draining", Keys: 120, Requests: 5012},
			{Name: "tiger:9999", State: "up"},
		},
		Moves:    []client.MoveStatus{{ID: 7, From: "bear:713", To: "tiger:9999", Shards: []string{"[A, G]", "[Y, Z]"}, Keys: 40}},
		Pending:  []string{"a move"},
		Losses:   []client.Loss{{Server: "elephant:4000", Shards: []string{"[0, 9]"}, Reason: "it restarted"}},
		Warnings: []string{"take care"},
	}))
}
