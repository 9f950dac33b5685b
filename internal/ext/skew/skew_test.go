package skew

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/internal/protocol"
)

func TestOnlyALastingDifferenceIsWarnedOf(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stateOfB := "up"
		serve := Serve(func(_ context.Context, request protocol.Message) (protocol.Message, error) {
			if _, isPoll := request.(*protocol.Poll); isPoll {
				return &protocol.Assignment{}, nil
			}
			return &protocol.Status{Servers: []protocol.ServerStatus{{Name: "a", State: "up"}, {Name: "b", State: stateOfB}}}, nil
		})
		poll := func(name string, ahead time.Duration, times int) (warnings []string) {
			for range times {
				figures := protocol.Figures{Clock: uint64(time.Now().Add(ahead).UnixNano())}
				_, err := serve(t.Context(), &protocol.Poll{Sender: protocol.Sender{Group: protocol.Group{Name: name}}, Figures: figures})
				require.NoError(t, err)
			}
			status, err := protocol.Expect[*protocol.Status](serve(t.Context(), &protocol.QueryStatus{}))
			require.NoError(t, err)
			return status.Warnings
		}
		poll("a", time.Hour, samples)
		assert.Empty(t, poll("b", time.Hour, samples), "the controller's own clock does not matter")
		assert.Empty(t, poll("b", time.Hour-5*time.Second, 1), "one poll was delayed")
		warnings := poll("b", time.Hour-5*time.Second, samples)
		require.Len(t, warnings, 1)
		assert.Contains(t, warnings[0], "the clock of a is 5s ahead of the clock of b")
		stateOfB = "down"
		assert.Empty(t, poll("a", time.Hour, 1))
	})
}

func TestAPollAtVersion1HasNoClock(t *testing.T) {
	for _, version := range []uint64{protocol.Version1, protocol.Version2} {
		poll := &protocol.Poll{}
		Extension(func() uint64 { return 7 }, func() uint64 { return version }).Report(poll)
		assert.Equal(t, version, protocol.NeededVersion(poll))
	}
}
