package faults

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"shardkv/internal/sim/simnet"
	"shardkv/internal/sim/trace"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/tests/harness/hang"
)

var (
	seeds     = flag.Int("seeds", 0, "how many seeds to run, if not the test's own number")
	firstSeed = flag.Int("from", 0, "the first seed to run")
	oneSeed   = flag.Int("seed", -1, "run this seed alone, and print its story")
	pictures  = flag.String("pictures", "../../build", "the directory for the picture of a failed run")
	search    = flag.Duration("search", time.Minute, "after a failure, how long to look for a seed that fails under the replay runtime")
)

const (
	stormLength = 6 * time.Second  // simulated
	spinLimit   = 90 * time.Second // real
)

// runSeeds runs the seeds that the flags ask for, and counts each event in them.
func runSeeds(t *testing.T, byDefault int) map[string]int {
	if isReplay {
		replay(t, *oneSeed)
		return nil
	}
	var failedSeed atomic.Int64
	defer func() {
		if t.Failed() {
			searchForReplay(t, int(failedSeed.Load()))
		}
	}()
	if *oneSeed >= 0 {
		failedSeed.Store(int64(*oneSeed))
		story := &trace.Journal{}
		defer func() { t.Log("what happened:\n" + story.String()) }()
		runSeed(t, *oneSeed, story)
		return nil
	}
	defer debug.SetGCPercent(debug.SetGCPercent(800)) // A run makes much garbage, and keeps little.
	var (
		mu      sync.Mutex
		reached = map[string]int{}
		next    atomic.Int64
		runners sync.WaitGroup
	)
	next.Store(int64(*firstSeed))
	for range runtime.GOMAXPROCS(0) {
		runners.Go(func() {
			// The first failure is enough, and a picture for each of thousands is too many.
			for seed := int(next.Add(1) - 1); seed < *firstSeed+cmp.Or(*seeds, byDefault) && !t.Failed(); seed = int(next.Add(1) - 1) {
				passed := t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
					story := &trace.Journal{}
					runSeed(t, seed, story)
					mu.Lock()
					defer mu.Unlock()
					for _, e := range story.Entries(0) {
						reached[e.Event]++
					}
				})
				if !passed {
					failedSeed.Store(int64(seed))
				}
			}
		})
	}
	runners.Wait()
	return reached
}

func runSeed(t *testing.T, seed int, story *trace.Journal) {
	// A loop that never waits stops simulated time, so only a real clock can notice it.
	defer hang.Watch(fmt.Sprint("seed ", seed), spinLimit, story)()
	// Deferred, because a failure in the bubble ends this goroutine.
	defer func() {
		violation := checkCalls(t, story)
		if !t.Failed() {
			return
		}
		stem, err := filepath.Abs(filepath.Join(*pictures, fmt.Sprint("seed-", seed)))
		require.NoError(t, err)
		require.NoError(t, os.MkdirAll(*pictures, 0o755))
		require.NoError(t, os.WriteFile(stem+".log", []byte(story.String()), 0o644))
		t.Logf("seed %d failed. Its events are in %s.log", seed, stem)
		if violation != nil {
			require.NoError(t, violation.WritePicture(stem+".html"))
			t.Logf("The calls on %s are drawn in %s.html", violation.Key, stem)
		}
	}()
	synctest.Test(t, func(t *testing.T) { storm(t, seed, simnet.New(), story) })
}

// checkCalls fails the test if a caller was given a wrong answer, and explains it.
func checkCalls(t *testing.T, story *trace.Journal) *trace.Violation {
	violation, err := story.FirstViolation()
	assert.NoError(t, err)
	if violation != nil {
		t.Errorf("the calls on %s are not linearizable:\n\n%v", violation.Key, violation)
	}
	return violation
}

// storm runs callers, operators and faults at once. Then it lets the cluster
// settle, and reads every key a last time.
func storm(t *testing.T, seed int, network *simnet.Network, story *trace.Journal) {
	sources := uint64(0)
	newRandom := func() *rand.Rand { sources++; return rand.New(rand.NewPCG(uint64(seed), sources)) }
	servers, clients := []string{"a", "b", "c", "d"}[:3+seed%2], []string{"x", "y", "z"}
	machines, options := stormCluster(seed, newRandom(), servers)
	network.Watch(story)
	w := newWorld(t, network, story, machines, options)
	require.NoError(t, w.admin.Balance(t.Context()))
	w.beforeStorm()

	n := &nemesis{world: w, servers: servers, hosts: append(w.hosts(), clients...), down: map[string]bool{}, until: time.Now().Add(stormLength)}
	n.durable = w.durableHosts()
	var callers []*caller
	for _, host := range clients {
		shared := w.dial(host)
		for range 2 {
			recorded := trace.Caller{Journal: story, Client: shared, Host: host, ID: len(callers)}
			callers = append(callers, &caller{Caller: recorded, t: t, random: newRandom()})
		}
	}
	rule := weather(newRandom(), story)
	if seed%4 == 1 {
		rule = withSlowLinks(slowLinkRate, rule)
		for range 4 {
			random := newRandom()
			n.running.Go(func() { n.flood(random, callers[0].Client) })
		}
	}
	w.net.SetRule(rule)
	for _, c := range callers {
		n.running.Go(func() { c.run(n.until) })
	}
	n.startExtensionCalls(newRandom(), callers[0].Client)
	n.repeat(newRandom(), 500*time.Millisecond, n.operate)
	n.repeat(newRandom(), 2*time.Second, n.disrupt)
	n.repeat(newRandom(), 10*time.Second, n.restartCleanly)
	if seed%7 == 3 {
		n.repeat(newRandom(), 4*time.Second, n.crowd)
	}
	n.startExtensionFaults(newRandom)
	n.running.Wait()

	w.net.SetRule(nil)
	time.Sleep(5 * time.Second) // Every held packet arrives.
	w.forceOutUnheardLeavers()
	w.afterStorm()
	w.requireSettled()
	for _, loss := range w.status().Losses {
		// The controller cannot know that a server was empty unless it is told. That
		// no key went with it is for the history to show.
		assert.Positive(t, story.Count(strings.TrimSuffix(loss.Server, ":1"), "left-unheard"), "%v", loss)
	}
	assert.Zero(t, story.Count("", "gave-up"), "a member gave up")
	for _, key := range keys {
		require.True(t, callers[0].read(t.Context(), key), "%q cannot be read", key)
	}
}
