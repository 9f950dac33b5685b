package shardcontroller

import (
	"context"
	"log/slog"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/internal/protocol"
	"shardkv/internal/replica"
	"shardkv/internal/trigger"
)

// An interruptedLog lets another command in just after the next one proposed.
type interruptedLog struct {
	replica.Log
	interruption protocol.Message
}

func (l *interruptedLog) Propose(ctx context.Context, command protocol.Message) (protocol.Message, error) {
	reply, err := l.Log.Propose(ctx, command)
	if err == nil && l.interruption != nil {
		_, err = l.Log.Propose(ctx, l.interruption)
		l.interruption = nil
	}
	return reply, err
}

func TestASpanAssignedDuringAPollIsStillGranted(t *testing.T) {
	f := newFixture(t, bear)
	f.do(f.moveOf("[A, G]", bear))
	direct, err := replica.Opener(nil).Open(replica.Member{Machine: f.state})
	require.NoError(t, err)
	log := &interruptedLog{direct, f.moveOf("[H, L]", bear)}
	leader := term{&Controller{state: f.state, log: log, logger: slog.New(slog.DiscardHandler)}, newPresence()}

	sender := bear
	for range 3 {
		part, err := protocol.Expect[*protocol.Assignment](leader.handle(t.Context(), &protocol.Poll{Sender: sender}))
		require.NoError(t, err)
		sender.Version = part.Version
	}
	assert.Equal(t, "bear", f.holderOf("kiwi"))
}

func TestAnOlderServerThatIsStoppingDoesNotWaitForItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, bear, tiger)
		f.do(f.moveOf("[A, G]", bear))
		f.do(&protocol.Grant{Group: bear.Group})
		f.do(f.moveOf("[A, G]", tiger))
		log, err := replica.Opener(nil).Open(replica.Member{Machine: f.state})
		require.NoError(t, err)
		leader := term{&Controller{state: f.state, log: log, logger: slog.New(slog.DiscardHandler), beginTurns: trigger.NewTurnstile()}, newPresence()}
		require.NoError(t, leader.beginTurns.Enter(t.Context())) // Another Begin is waiting for room.

		for _, exiting := range []bool{false, true} {
			leader.presence.record(&protocol.Poll{Sender: bear, Exiting: exiting})
			_, err = leader.handle(t.Context(), &protocol.Begin{Sender: bear, To: tiger.Group.Name})
			assert.Equal(t, exiting, err == nil, "%v", err)
		}
	})
}
