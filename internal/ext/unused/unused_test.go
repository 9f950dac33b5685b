package unused

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/internal/protocol"
)

func TestAClosedConnectionCountsOnlyInItsLeadersTermAndAfterUpgrade(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		current, clusterVersion := protocol.Version{LeaderTerm: 1}, uint64(protocol.Version2)
		s := &servers{version: func() uint64 { return clusterVersion }, byName: map[string]*server{}}
		s.controller = func(_ context.Context, request protocol.Message) (protocol.Message, error) {
			if _, isPoll := request.(*protocol.Poll); isPoll {
				return &protocol.Assignment{Version: current}, nil
			}
			return &protocol.Config{Version: current}, nil
		}
		group := protocol.Group{Name: "a", ID: 7}
		s.add(group)
		connection, hangUp := context.WithCancel(t.Context())
		_, err := s.serve(connection, &protocol.Poll{Sender: protocol.Sender{Group: group}})
		require.NoError(t, err)
		assert.Zero(t, s.deadID(t.Context(), "a"), "it is running")

		hangUp()
		synctest.Wait()
		assert.Equal(t, group.ID, s.deadID(t.Context(), "a"))
		clusterVersion = protocol.Version1
		assert.Zero(t, s.deadID(t.Context(), "a"), "an older member could not read the command")
		clusterVersion, current.LeaderTerm = protocol.Version2, 3
		assert.Zero(t, s.deadID(t.Context(), "a"), "another member has led meanwhile")
	})
}
