package programs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/common"
	"shardkv/tests/harness/cluster"
)

const (
	wordList = "/usr/share/dict/words" // Debian's wamerican
	seed     = 300
)

func TestWordListSurvivesMovesAndAShutdown(t *testing.T) {
	const moves = 50
	d := deploy(t, 3, "--poll", cluster.Poll.String())
	require.NoError(t, d.client.Balance(t.Context()))
	d.wait()
	words := loadWords(t)
	callers := newCallers(d.client, words, 16)
	for _, c := range callers {
		keys, values := cluster.Unzip(c.want)
		require.NoError(t, d.client.MultiPut(t.Context(), keys, values))
	}

	stopCallers := startCallers(t, callers)
	defer stopCallers()
	random := rand.New(rand.NewPCG(seed, 0))
	leaver, targets := d.servers[0], d.servers
	for move := range moves {
		if move == moves/2 {
			// Whatever the moves so far have left it, it has keys to hand over.
			d.assign(leaver, "[S, S]")
			leaver.Signal(syscall.SIGTERM)
			targets = d.servers[1:]
		}
		target := targets[random.IntN(len(targets))]
		require.NoError(t, d.client.Move(t.Context(), target.Addr, randomShard(t, random)))
		awaitProgress(t, callers)
		// Some moves run to their end, and others are overtaken by the next.
		if random.IntN(2) == 0 {
			d.wait()
		}
	}
	require.Equal(t, 0, leaver.Wait())
	d.wait()
	stopCallers()

	var calls, surviving uint64
	for _, c := range callers {
		c.requireFinalValues(t)
		calls += c.calls.Load()
		surviving += uint64(len(c.want))
	}
	requireKeyCount(t, d, surviving)
	assert.Empty(t, d.status().Losses)
	t.Logf("%d words, %d calls, %d keys at the end", len(words), calls, surviving)
}

// A caller has its words to itself, so it knows the one right answer to every call.
type caller struct {
	kv     *client.ShardKvClient
	random *rand.Rand
	words  []string
	want   map[string]string
	calls  atomic.Uint64
}

// newCallers deals out the words like cards, so that every caller has some in every shard.
func newCallers(kv *client.ShardKvClient, words []string, n int) []*caller {
	callers := make([]*caller, n)
	for i := range callers {
		callers[i] = &caller{kv: kv, random: rand.New(rand.NewPCG(seed, uint64(i+1))), want: map[string]string{}}
	}
	for i, word := range words {
		c := callers[i%n]
		c.words = append(c.words, word)
		c.want[word] = strings.ToUpper(word)
	}
	return callers
}

// startCallers keeps the callers busy until stop. That cancels no call, which
// would leave its outcome unknown.
func startCallers(t *testing.T, callers []*caller) (stop func()) {
	var stopped atomic.Bool
	var running sync.WaitGroup
	for _, c := range callers {
		running.Go(func() {
			for !stopped.Load() && assert.NoError(t, c.callOnce(t.Context())) {
				c.calls.Add(1)
			}
		})
	}
	return func() {
		stopped.Store(true)
		running.Wait()
	}
}

// awaitProgress returns once every caller has finished some more calls.
func awaitProgress(t *testing.T, callers []*caller) {
	t.Helper()
	goals := map[*caller]uint64{}
	for _, c := range callers {
		goals[c] = c.calls.Load() + 10
	}
	behind := func(c *caller) bool { return c.calls.Load() < goals[c] }
	require.Eventually(t, func() bool { return t.Failed() || !slices.ContainsFunc(callers, behind) },
		cluster.Timeout, cluster.Poll)
	require.False(t, t.Failed(), "a call failed")
}

// callOnce reads, appends to or deletes a random word.
func (c *caller) callOnce(ctx context.Context) error {
	word := c.words[c.random.IntN(len(c.words))]
	switch choice := c.random.IntN(10); {
	case choice < 5:
		value, err := c.kv.Get(ctx, word)
		return c.compare(word, value, err)
	case choice < 9:
		suffix := fmt.Sprint(" ", c.calls.Load())
		c.want[word] += suffix
		return c.kv.Append(ctx, word, suffix)
	default:
		defer delete(c.want, word)
		old, err := c.kv.Delete(ctx, word)
		return c.compare(word, old, err)
	}
}

// compare checks the result of a Get or Delete against what the word should hold.
func (c *caller) compare(word, got string, err error) error {
	want, exists := c.want[word]
	switch {
	case !exists && errors.Is(err, client.ErrNotFound):
		return nil
	case err != nil:
		return fmt.Errorf("%q: %w", word, err)
	case !exists:
		return fmt.Errorf("%q was deleted, but is %q", word, got)
	case got != want:
		return fmt.Errorf("%q is %q, want %q", word, got, want)
	}
	return nil
}

func (c *caller) requireFinalValues(t *testing.T) {
	t.Helper()
	keys, want := cluster.Unzip(c.want)
	got, err := c.kv.MultiGet(t.Context(), keys)
	require.NoError(t, err)
	require.Equal(t, want, got)

	for _, word := range c.words {
		if _, exists := c.want[word]; !exists {
			_, err := c.kv.Get(t.Context(), word)
			require.ErrorIs(t, err, client.ErrNotFound, word)
		}
	}
}

// requireKeyCount checks the servers' total, which a copy left behind would raise.
func requireKeyCount(t *testing.T, d *deployment, want uint64) {
	t.Helper()
	require.EventuallyWithT(t, func(collect *assert.CollectT) {
		status, err := d.client.Status(t.Context())
		require.NoError(collect, err)
		var total uint64
		for _, s := range status.Servers {
			total += s.Keys
		}
		assert.Equal(collect, want, total)
	}, cluster.Timeout, cluster.Poll)
}

func randomShard(t *testing.T, random *rand.Rand) common.Shard {
	t.Helper()
	a, b := 'A'+random.Int32N(26), 'A'+random.Int32N(26)
	shard, err := common.NewShard(string(min(a, b)), string(max(a, b)))
	require.NoError(t, err)
	return shard
}

// loadWords returns the distinct words of the word list, or made-up ones where there is none.
func loadWords(t *testing.T) []string {
	t.Helper()
	text, err := os.ReadFile(wordList)
	words := strings.Fields(string(text))
	if errors.Is(err, fs.ErrNotExist) {
		t.Logf("%s is missing: using generated words", wordList)
		words = generateWords(100_000)
	} else {
		require.NoError(t, err)
	}
	slices.Sort(words)
	return slices.Compact(words)
}

func generateWords(n int) []string {
	letters := []rune("abcdefghijklmnopqrstuvwxyzABCDEé'")
	random := rand.New(rand.NewPCG(seed, 0))
	words := make([]string, n)
	for i := range words {
		for range 3 + random.IntN(8) {
			words[i] += string(letters[random.IntN(len(letters))])
		}
	}
	return words
}
