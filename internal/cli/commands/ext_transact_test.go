package commands

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"shardkv/client"
)

func TestFormatStatusWithTransactions(t *testing.T) {
	assert.Equal(t, `Configuration 3
SERVER  STATE  KEYS  REQUESTS  LOCKS  CONFLICTS  ABORTS
a:1     up     0     0         1      2          3
b:1     up     0     0         0      0          0
`, formatStatus(client.Status{
		Version:    3,
		Controller: client.ServerStatus{Name: "controller"},
		Servers:    []client.ServerStatus{{Name: "a:1", State: "up", Locks: 1, Conflicts: 2, Aborts: 3}, {Name: "b:1", State: "up"}},
	}))
}
