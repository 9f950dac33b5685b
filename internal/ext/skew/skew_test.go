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

func TestTheDashboardsSurveyHasTheWarningToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		serve := Serve(func(context.Context, protocol.Message) (protocol.Message, error) {
			return &protocol.Survey{Status: protocol.Status{Servers: []protocol.ServerStatus{{Name: "a", State: "up"}, {Name: "b", State: "up"}}}}, nil
		})
		for name, ahead := range map[string]time.Duration{"a": time.Minute, "b": 0} {
			figures := protocol.Figures{Clock: uint64(time.Now().Add(ahead).UnixNano())}
			for range samples {
				_, err := serve(t.Context(), &protocol.Poll{Sender: protocol.Sender{Group: protocol.Group{Name: name}}, Figures: figures})
				require.NoError(t, err)
			}
		}
		survey, err := protocol.Expect[*protocol.Survey](serve(t.Context(), &protocol.QuerySurvey{}))
		require.NoError(t, err)
		require.Len(t, survey.Status.Warnings, 1)
		assert.Contains(t, survey.Status.Warnings[0], "the clock of a is 1m0s ahead")
	})
}
