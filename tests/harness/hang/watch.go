package hang

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
)

// Simulated time stands still while a goroutine runs or waits for a lock. So a test
// in a testing/synctest bubble cannot time out by itself, and needs a real clock.

const (
	lookInterval = time.Second
	// A lock may be held for a moment from outside the bubble, so one look proves nothing.
	looksForADeadlock = 3
	storyLines        = 30
)

// A watcher looks at one bubble from outside.
type watcher struct {
	test     string
	root     string // the goroutine that calls synctest.Test
	deadline time.Time
	limit    time.Duration
	story    fmt.Stringer

	mu         sync.Mutex
	timer      *time.Timer // nil once the test has ended
	stuckLooks int
}

// Watch ends the process with an explanation if the bubble that the caller is about to
// start deadlocks, leaks a goroutine, or is still running after limit. Use it so:
//
//	defer hang.Watch(t.Name(), time.Minute, story)()
func Watch(test string, limit time.Duration, story fmt.Stringer) (stop func()) {
	w := &watcher{test: test, root: currentGoroutine(), deadline: time.Now().Add(limit), limit: limit, story: story}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer = time.AfterFunc(lookInterval, w.look)
	return func() {
		w.mu.Lock()
		w.timer.Stop()
		w.timer = nil
		w.mu.Unlock()

		failure := recover()
		if reason := fmt.Sprint(failure); strings.HasPrefix(reason, "deadlock: ") {
			// The root has left its bubble by now, so this looks into every bubble.
			stuck := slices.DeleteFunc(everyGoroutine(), func(g goroutine) bool { return g.bubble == "" })
			w.fail(plainly(reason), withoutLiveBubbles(stuck))
		}
		if failure != nil {
			panic(failure)
		}
	}
}

// withoutLiveBubbles leaves out the bubbles of other tests, which still have their roots.
func withoutLiveBubbles(all []goroutine) []goroutine {
	live := map[string]bool{}
	for _, g := range all {
		if slices.ContainsFunc(g.frames, func(f frame) bool { return f.function == "testing/synctest.Test" }) {
			live[g.bubble] = true
		}
	}
	return slices.DeleteFunc(all, func(g goroutine) bool { return live[g.bubble] })
}

func (w *watcher) look() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timer == nil {
		return
	}
	bubble := bubbleOf(w.root)
	w.stuckLooks++
	if !isDeadlocked(bubble) {
		w.stuckLooks = 0
	}
	if w.stuckLooks >= looksForADeadlock {
		w.fail("a lock is never released", bubble)
	}
	if bubble != nil && time.Now().After(w.deadline) {
		w.fail(fmt.Sprint("still running after ", w.limit), bubble)
	}
	w.timer.Reset(lookInterval)
}

func isDeadlocked(bubble []goroutine) bool {
	isAwake := func(g goroutine) bool { return !g.isAsleep() && !g.waitsForLock() }
	return slices.ContainsFunc(bubble, goroutine.waitsForLock) && !slices.ContainsFunc(bubble, isAwake)
}

// fail ends the process, since nothing can end a goroutine that is stuck.
func (w *watcher) fail(reason string, bubble []goroutine) {
	lines := strings.SplitAfter(w.story.String(), "\n")
	fmt.Fprintf(os.Stderr, "--- FAIL: %s\nwhat happened last:\n%s\n%s\n",
		w.test, strings.Join(lines[max(0, len(lines)-storyLines):], ""), explain(Prefix+reason, bubble))
	os.Exit(1)
}
