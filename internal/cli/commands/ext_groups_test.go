package commands

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"shardkv/client"
)

func TestFormatStatusOfGroups(t *testing.T) {
	assert.Equal(t, `Configuration 3
SERVER    STATE  KEYS  REQUESTS
bear:713  up     0     0
shard-a   up     0     0
shard-b   down   0     0

GROUP       MEMBER  ROLE      TERM  LAG
controller  c:1     leader    2     0
shard-a     a:1     follower  7     3
shard-a     a:2     leader    7     0
shard-a     a:3     down      7     950
shard-b     b:1     unknown   -     -
shard-b     b:2     unknown   -     -
shard-b     b:3     unknown   -     -
`, formatStatus(client.Status{
		Version:    3,
		Controller: client.ServerStatus{Name: "controller", Leader: "c:1", Term: 2, Members: []client.MemberStatus{{Address: "c:1", Up: true}}},
		Servers: []client.ServerStatus{
			{Name: "bear:713", State: "up", Leader: "bear:713", Members: []client.MemberStatus{{Address: "bear:713", Up: true}}},
			{Name: "shard-a", State: "up", Leader: "a:2", Term: 7, Members: []client.MemberStatus{
				{Address: "a:1", Up: true, Lag: 3}, {Address: "a:2", Up: true}, {Address: "a:3", Lag: 950},
			}},
			{Name: "shard-b", State: "down", Members: []client.MemberStatus{{Address: "b:1"}, {Address: "b:2"}, {Address: "b:3"}}},
		},
	}))
}
