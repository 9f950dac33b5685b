package hang

import (
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// mishaps are bubbles that never end. Each has the limit that it is watched with.
var mishaps = map[string]struct {
	limit  time.Duration
	bubble func(*testing.T)
	want   string
}{
	"deadlock": {time.Hour, func(*testing.T) {
		<-make(chan int) // nobody sends
	}, `every goroutine waits, and nothing can wake one: tests/harness/hang/hang_test.go:\d+ waits \(chan receive\)\n.*// nobody sends`},
	"leak": {time.Hour, func(*testing.T) {
		go func() {
			make(chan int) <- 1 // nobody receives
		}()
	}, `a goroutine outlived the test: \S+ waits \(chan send\)\n.*// nobody receives`},
	"lock": {time.Hour, func(*testing.T) {
		var mu sync.Mutex
		for {
			mu.Lock() // a second time
		}
	}, `a lock is never released: \S+ waits for a lock\n.*// a second time`},
	"spin": {0, func(*testing.T) {
		for time.Now().Year() > 0 { // for ever
		}
	}, `still running after 0s: \S+ is running, .*\n.*// for ever`},
}

// Watch ends the process, so each mishap runs in a process of its own.
func TestABubbleThatNeverEndsNamesItsLine(t *testing.T) {
	if mishap, isChild := mishaps[os.Getenv("MISHAP")]; isChild {
		story := new(strings.Builder)
		story.WriteString("once upon a time\n")
		defer Watch(t.Name(), mishap.limit, story)()
		synctest.Test(t, mishap.bubble)
		return
	}
	for name, mishap := range mishaps {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestABubbleThatNeverEndsNamesItsLine$", "-test.timeout=1m")
			child.Env = append(child.Environ(), "MISHAP="+name)
			output, err := child.CombinedOutput()
			require.Error(t, err)
			assert.Regexp(t, "once upon a time\n+stuck: "+mishap.want, string(output))
			assert.Less(t, strings.Count(string(output), "\n"), 10)
		})
	}
}

func TestAnotherPanicPassesThrough(t *testing.T) {
	assert.PanicsWithValue(t, "out of cheese", func() {
		defer Watch(t.Name(), time.Hour, new(strings.Builder))()
		panic("out of cheese")
	})
}

const timedOut = `the test's own output
panic: test timed out after 1m0s
	running tests:
		TestSwap (1m0s)

goroutine 5 [sync.RWMutex.RLock, 1 minutes, synctest bubble 1]:
sync.(*RWMutex).RLock(...)
	/go/src/sync/rwmutex.go:74
shardkv/server.(*node).Config(0xc000)
	/gone/server/glue.go:80 +0x1d
shardkv/assignment.(*Server).ProcessConfig(0xc000, {0x1, 0x2})
	/gone/assignment/server.go:12 +0x1d

goroutine 6 gp=0xc000 m=nil [select (durable), synctest bubble 1]:
shardkv/server.(*node).Send(0xc000)
	/gone/server/glue.go:150 +0x1d fp=0x1 sp=0x2 pc=0x3
shardkv/assignment.(*Server).moveTo.func1({0x1, 0x2})
	/gone/assignment/server.go:57 +0x1d
shardkv/server.(*node).Locked(0xc000, 0xc001)
	/gone/server/glue.go:90 +0x1d
created by shardkv/assignment.(*Server).ProcessConfig in goroutine 5
	/gone/assignment/server.go:20 +0x1d

goroutine 7 [running]:
shardkv/net.(*Server).serve(0xc000)
	/gone/net/server.go:30 +0x1d
`

func TestOnlyTheStudentsLinesAreNamedAndTheLocksHolderComesFirst(t *testing.T) {
	assert.Equal(t, `the test's own output
stuck: test timed out after 1m0s: assignment/server.go:57 waits in Send, while it holds the server's lock
assignment/server.go:12 waits for a lock`, Shorten(timedOut, ""))
}

func TestOutputWithoutStacksIsLeftAlone(t *testing.T) {
	assert.Equal(t, "two and two made five\n", Shorten("two and two made five\n", "too much memory"))
}
