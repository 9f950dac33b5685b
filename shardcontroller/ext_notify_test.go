package shardcontroller

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"shardkv/internal/protocol"
)

func TestOnlyAServerWithNewKeysToSendIsNotified(t *testing.T) {
	f := newFixture(t, bear, tiger, zebra)
	leader := term{&Controller{state: f.state}, newPresence()}
	pollEvery := func(server protocol.Sender, interval time.Duration) {
		server.Version = f.version()
		leader.presence.record(&protocol.Poll{Sender: server, IntervalMillis: uint64(interval.Milliseconds()), Health: protocol.Health{Leader: server.Group.Name}})
	}
	for server, shard := range map[*protocol.Sender]string{&bear: "[A, G]", &tiger: "[H, L]"} {
		f.do(f.moveOf(shard, *server))
		f.do(&protocol.Grant{Group: server.Group})
		pollEvery(*server, protocol.DefaultPollInterval)
	}
	f.do(f.moveOf("[A, B]", zebra))
	assert.Equal(t, []string{"bear"}, leader.sendersBehind())

	pollEvery(bear, protocol.DefaultPollInterval)
	f.do(f.moveOf("[H, I]", zebra))
	assert.Equal(t, []string{"tiger"}, leader.sendersBehind())

	pollEvery(tiger, time.Minute)
	f.do(f.moveOf("[J, K]", zebra))
	assert.Empty(t, leader.sendersBehind())
}
