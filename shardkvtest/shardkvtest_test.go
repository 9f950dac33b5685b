package shardkvtest_test

import (
	"bufio"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"shardkv/common"
	"shardkv/shardkvtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestOptionsShapeTheCluster(t *testing.T) {
	for _, test := range []struct {
		options shardkvtest.Options
		servers int
		hashed  bool
	}{
		{shardkvtest.Options{}, 3, false},
		{shardkvtest.Options{Servers: 1}, 1, false},
		{shardkvtest.Options{Servers: 2, Placement: "hash"}, 2, true},
	} {
		cluster := shardkvtest.Start(t, test.options)
		config, err := cluster.Client.Query(t.Context())
		require.NoError(t, err)
		assert.Len(t, cluster.Servers, test.servers)
		assert.ElementsMatch(t, config.Servers(), cluster.Servers)
		assert.Equal(t, test.hashed, config.Hashed())
		assert.NoError(t, cluster.Client.MultiPut(t.Context(), []string{"0", "m", "zz"}, []string{"1", "2", "3"}))
	}
}

func TestRedisPortWorksAfterTheClientIsClosed(t *testing.T) {
	cluster := shardkvtest.Start(t, shardkvtest.Options{})
	require.NoError(t, cluster.Client.Put(t.Context(), "visits", "41"))
	require.NoError(t, cluster.Client.Close())

	conn, err := net.Dial("tcp", cluster.RedisAddr)
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.SetDeadline(time.Now().Add(30*time.Second)))
	_, err = io.WriteString(conn, "INCR visits\r\n")
	require.NoError(t, err)
	reply, err := bufio.NewReader(conn).ReadString('\n')
	require.NoError(t, err)
	assert.Equal(t, ":42\r\n", reply)
}

// TestMain shows that no goroutine is left, and a listener has a goroutine.
func TestTheClusterEndsWithItsTest(t *testing.T) {
	var cluster *shardkvtest.Cluster
	t.Run("a user's test", func(t *testing.T) {
		cluster = shardkvtest.Start(t, shardkvtest.Options{})
		assert.True(t, strings.HasPrefix(cluster.URL, "http://127.0.0.1:"), cluster.URL)
	})
	goleak.VerifyNone(t)
	assert.Error(t, cluster.Client.Put(t.Context(), "apple", "red"))
	assert.NotPanics(t, cluster.Close)
}

func TestBadOptionsAreRefused(t *testing.T) {
	for want, options := range map[string]shardkvtest.Options{
		"servers, not -1":   {Servers: -1},
		"servers, not 4097": {Servers: common.MaxServers + 1},
		"placement":         {Placement: "random"},
	} {
		_, err := shardkvtest.New(options)
		assert.ErrorContains(t, err, want)
	}
}
