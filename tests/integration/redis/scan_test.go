package redis

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/tests/harness/cluster"
)

// fill stores keys on both servers, and returns them in the keyspace's order.
func (d deployment) fill(t *testing.T) (keys []string) {
	for letter := 'a'; letter <= 'z'; letter++ {
		for i := range 8 {
			keys = append(keys, fmt.Sprintf("%c:%d", letter, i))
		}
	}
	require.NoError(t, d.Client.MultiPut(t.Context(), keys, keys))
	return keys
}

func dialGoRedis(t *testing.T, address string) *goredis.Client {
	c := goredis.NewClient(&goredis.Options{Addr: address})
	t.Cleanup(func() { c.Close() })
	return c
}

func scanAll(t *testing.T, c *goredis.Client, pattern string, count int64) (keys []string) {
	ctx := cluster.Context(t)
	scan := c.Scan(ctx, 0, pattern, count).Iterator()
	for key := range scan.Vals(ctx) {
		keys = append(keys, key)
	}
	require.NoError(t, scan.Err())
	return keys
}

func TestClientsScan(t *testing.T) {
	d := deploy(t)
	keys := d.fill(t)
	assert.Equal(t, keys, scanAll(t, dialGoRedis(t, d.address), "", 0))

	c, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{d.address}, DisableCache: true})
	require.NoError(t, err)
	defer c.Close()
	scanner := rueidis.NewScanner(func(cursor uint64) (rueidis.ScanEntry, error) {
		return c.Do(t.Context(), c.B().Scan().Cursor(cursor).Type("string").Build()).AsScanEntry()
	})
	assert.Equal(t, keys, slices.Collect(scanner.Iter()))
	require.NoError(t, scanner.Err())

	assert.Equal(t, keys, strings.Fields(run(t, "", "redis-cli", d.hostAndPort("--scan")...)))
	assert.Equal(t, "m:7\nn:7\n", run(t, "", "redis-cli", d.hostAndPort("--scan", "--pattern", "[m-n]*7")...))
}

func TestScanGivesEachKeyOnceDuringMoves(t *testing.T) {
	d := deploy(t)
	keys := d.fill(t)
	connections := []*goredis.Client{dialGoRedis(t, d.address), dialGoRedis(t, d.address)}
	var seen []string
	for page, cursor := 0, uint64(0); page == 0 || cursor != 0; page++ {
		d.Move(d.servers[page%2], "[C, W]")
		lost, _, err := connections[0].Scan(t.Context(), cursor, "", 17).Result()
		require.NoError(t, err)
		d.Wait()
		var again []string
		again, cursor, err = connections[1].Scan(t.Context(), cursor, "", 17).Result()
		require.NoError(t, err)
		require.Equal(t, lost, again, "a cursor can be retried, on any connection")
		seen = append(seen, again...)
	}
	assert.Equal(t, keys, seen)
}

func TestScanOptions(t *testing.T) {
	d := deploy(t)
	d.fill(t)
	w, end := connect(t, d.address), "*2\r\n"+bulk("0")+"\r\n"
	assert.Equal(t, end+"*1\r\n"+bulk("zz"), w.do("SET zz 1", "SCAN 0 MATCH zz* COUNT 2")[1], "the prefix leads straight there")
	assert.Equal(t, end+"*0", w.do("SCAN 0 TYPE hash")[0])
	assert.Equal(t, end+"*0", w.do("SCAN 0 MATCH " + strings.Repeat("a", 5000))[0])
	for command, message := range map[string]string{
		"SCAN 12345": "start again from 0", "SCAN -1": "invalid cursor", "SCAN 18446744073709551616": "invalid cursor",
		"SCAN 0 COUNT 0": "syntax error", "SCAN 0 COUNT x": "not an integer", "SCAN 0 MATCH": "syntax error", "SCAN 0 A B": "syntax error",
		"SCAN 0 MATCH " + strings.Repeat("*", 9000): "a pattern is over",
	} {
		assert.Regexp(t, "^-ERR .*"+message, w.do(command)[0])
	}
}

func TestPatternsMatchAsInRedis(t *testing.T) {
	theirs, ours := dialGoRedis(t, startRedis(t)), dialGoRedis(t, deploy(t).address)
	g := generator{rand.New(rand.NewPCG(1, 0))}
	text := func(most int) (s string) {
		for range 1 + g.IntN(most) {
			s += g.pick("a", "z", "A", "*", "*", "?", "[", "[", "]", "^", "-", `\`)
		}
		return s
	}
	var pairs []string
	for range 150 {
		pairs = append(pairs, text(3), "")
	}
	require.NoError(t, theirs.MSet(t.Context(), pairs).Err())
	require.NoError(t, ours.MSet(t.Context(), pairs).Err())
	matches := 0
	for range 400 {
		pattern := text(6)
		want := scanAll(t, theirs, pattern, 1000)
		require.ElementsMatch(t, want, scanAll(t, ours, pattern, 1000), pattern)
		matches += len(want)
	}
	assert.Positive(t, matches)
}
