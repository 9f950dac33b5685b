package redis

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/tests/harness/cluster"
)

// hostAndPort returns the flags that point Redis's own tools at d.
func (d deployment) hostAndPort(more ...string) []string {
	host, port, _ := net.SplitHostPort(d.address)
	return append([]string{"-h", host, "-p", port}, more...)
}

func TestRedisCLI(t *testing.T) {
	d := deploy(t)
	assert.Equal(t, "OK\n", run(t, "", "redis-cli", d.hostAndPort("SET", "k", "two words")...))
	assert.Equal(t, "two words\n\n1\n", run(t, "MGET k none\nINCR n\n", "redis-cli", d.hostAndPort("-3")...))
}

func TestRedisCLIPipe(t *testing.T) {
	const count = 2000
	d := deploy(t)
	var input strings.Builder
	for i := range count {
		input.WriteString(encode("SET", fmt.Sprintf("%c%d", 'a'+i%26, i), "v"))
	}
	assert.Contains(t, run(t, input.String(), "redis-cli", d.hostAndPort("--pipe")...), fmt.Sprint("errors: 0, replies: ", count))
	assert.Equal(t, []string{fmt.Sprint(":", count)}, connect(t, d.address).do("DBSIZE"))
}

func TestRedisBenchmark(t *testing.T) {
	d := deploy(t)
	for _, depth := range []string{"1", "4"} {
		output := run(t, "", "redis-benchmark", d.hostAndPort("-q", "-n", "200", "-P", depth, "-t", "ping,set,get,incr,mset")...)
		assert.Equal(t, 6, strings.Count(output, "requests per second"), output)
	}
	assert.Equal(t, []string{":3"}, connect(t, d.address).do("EXISTS key:__rand_int__ counter:__rand_int__ key:__rand_int__"))
}

func TestGoRedis(t *testing.T) {
	ctx := cluster.Context(t)
	c := goredis.NewClient(&goredis.Options{Addr: deploy(t).address})
	defer c.Close()

	require.NoError(t, c.Set(ctx, "a", "1", 0).Err())
	assert.ErrorIs(t, c.Get(ctx, "none").Err(), goredis.Nil)

	p := c.Pipeline()
	for range 100 {
		p.Incr(ctx, "z")
	}
	first, last := p.Get(ctx, "a"), p.Get(ctx, "z")
	_, err := p.Exec(ctx)
	require.NoError(t, err)
	assert.Equal(t, []string{"1", "100"}, []string{first.Val(), last.Val()})
}

func TestRueidis(t *testing.T) {
	ctx, options := cluster.Context(t), rueidis.ClientOption{InitAddress: []string{deploy(t).address}}
	_, err := rueidis.NewClient(options)
	require.ErrorIs(t, err, rueidis.ErrNoCache, "its cache would never be invalidated")

	options.DisableCache = true
	c, err := rueidis.NewClient(options)
	require.NoError(t, err)
	defer c.Close()
	results := c.DoMulti(ctx,
		c.B().Mset().KeyValue().KeyValue("a", "1").KeyValue("z", "2").Build(),
		c.B().Incr().Key("z").Build(),
		c.B().Mget().Key("a", "z").Build(),
		c.B().Get().Key("none").Build())
	values, err := results[2].AsStrSlice()
	require.NoError(t, err)
	assert.Equal(t, []string{"1", "3"}, values)
	assert.True(t, rueidis.IsRedisNil(results[3].Error()))
}

func TestNodeRedis(t *testing.T) { testNodeClient(t, "node/node-redis.js") }
func TestIoredis(t *testing.T)   { testNodeClient(t, "node/ioredis.js") }

func testNodeClient(t *testing.T, script string) {
	_, err := os.Stat("node/node_modules")
	need(t, err, `run "npm ci" in tests/integration/redis/node`)
	d := deploy(t)
	assert.Empty(t, run(t, "", "node", script, "redis://"+d.address))
	d.awaitValue(t, "z", "100")
}
