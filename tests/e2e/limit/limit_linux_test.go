// Package limit fills real servers, and looks at how much memory they take.
package limit

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"shardkv/client"
	"shardkv/tests/harness/cluster"
	"shardkv/tests/harness/process"
)

const limit = 64 << 20

// peakMemory returns the most that has ever been resident.
func peakMemory(t *testing.T, pid int) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	require.NoError(t, err)
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kib int
	_, err = fmt.Sscan(rest, &kib)
	require.NoError(t, err)
	return kib << 10
}

// fill writes values from four callers until each is refused, and returns how many were stored.
func fill(t *testing.T, c *client.SimpleClient, valueBytes int) int {
	value, perCall := strings.Repeat("x", valueBytes), max(1, 20_000/valueBytes)
	var next, stored atomic.Int64
	var callers errgroup.Group
	for range 4 {
		callers.Go(func() error {
			for stored.Load()*int64(valueBytes) < limit {
				var keys, values []string
				for range perCall {
					keys, values = append(keys, fmt.Sprint("key", next.Add(1))), append(values, value)
				}
				if err := c.MultiPut(t.Context(), keys, values); err != nil {
					return err
				}
				stored.Add(int64(perCall))
			}
			return errors.New("nothing was refused")
		})
	}
	require.ErrorIs(t, callers.Wait(), client.ErrFull)
	return int(stored.Load())
}

func TestAServerStaysNearItsLimit(t *testing.T) {
	for _, durable := range []bool{false, true} {
		for _, valueBytes := range []int{20, 1 << 20} {
			t.Run(fmt.Sprintf("durable %t, values of %d bytes", durable, valueBytes), func(t *testing.T) {
				args := []string{"0", "--max-memory", "64MiB"}
				if durable {
					args = append(args, "--data-dir", t.TempDir())
				}
				s := process.StartNode(t, "server", args...)
				c := cluster.DialServer(t, s.Addr)
				stored := fill(t, c, valueBytes)
				s.AwaitStderr("has reached its memory limit")
				for range 50 {
					require.NoError(t, c.Put(t.Context(), "key1", strings.Repeat("y", valueBytes)))
				}
				_, err := c.Delete(t.Context(), "key1")
				require.NoError(t, err)
				peak := peakMemory(t, s.Pid())
				t.Logf("%d keys, and %d MiB at the peak", stored, peak>>20)
				assert.Less(t, peak, limit*3/2)
			})
		}
	}
}

func TestACapOnTheProcessIsTheDefaultLimit(t *testing.T) {
	process.Path(t, "server") // The compiler is not to be capped.
	t.Setenv("GOMEMLIMIT", "64MiB")
	s := process.StartNode(t, "server", "0")
	assert.Equal(t, 42, fill(t, cluster.DialServer(t, s.Addr), 1<<20))
}

func TestARouterSaysThatAServerIsFull(t *testing.T) {
	up := process.Start(t, "kvctl", "up", "--port", "0", "--servers", "2", "--max-memory", "64KiB", "--router", "0", "--resp", "0", "--serve")
	router, address := up.AwaitStdout(`Router on: (\S+)\n`)[1], up.AwaitStdout(`Redis protocol on: (\S+)\n`)[1]
	ctx, large := t.Context(), strings.Repeat("x", 64<<10)

	request, err := http.NewRequestWithContext(ctx, http.MethodPut, "http://"+router+"/v1/keys/apple", strings.NewReader(large))
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	problem, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	assert.Equal(t, http.StatusInsufficientStorage, response.StatusCode)
	assert.Contains(t, string(problem), "raise its --max-memory")

	r := redis.NewClient(&redis.Options{Addr: address, MaxRetries: -1})
	defer r.Close()
	_, blockErr := r.TxPipelined(ctx, func(block redis.Pipeliner) error {
		block.Set(ctx, "apple", "red", 0)
		block.Set(ctx, "zebra", large, 0)
		return nil
	})
	for _, err := range []error{
		blockErr,
		r.Set(ctx, "apple", large, 0).Err(),
		r.SetRange(ctx, "apple", 1<<20, "x").Err(),
		r.Eval(ctx, "redis.call('set', KEYS[1], ARGV[1])", []string{"apple"}, large).Err(),
	} {
		require.Error(t, err)
		assert.Regexp(t, "^OOM ", err.Error())
	}
	assert.Zero(t, r.Exists(ctx, "apple", "zebra").Val())
}
