package main

// This file keeps grading within Gradescope's defaults, 768 MB and ten minutes,
// whatever the graded code does.

import (
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"

	"shardkv/tests/course"
)

const (
	// All the grading, with the build, may take this many minutes, or time limits if those are longer.
	gradingLimits = 9
	// Tests that hang leave this much for each later test, so that those can still earn their points.
	reservedTime = 8 * time.Second

	maxTestBytes        = 560 << 20
	memoryCheckInterval = 5 * time.Millisecond

	// The end of a test's output is longer, since that is where the stacks of a hang are.
	outputHeadBytes = 256 << 10
	outputTailBytes = 4 << 20
)

// stencilEnv makes a test need about the same memory on every machine. The race
// detector multiplies the heap, so the collector must start early.
var stencilEnv = []string{"GOMAXPROCS=2", "GOMEMLIMIT=80MiB"}

// timeFor returns how long a test may take if the waiting ones are to have their turns.
func (c *checker) timeFor(test course.Test, waiting []course.Test) time.Duration {
	if c.deadline.IsZero() {
		return c.limitOf(test)
	}
	later := 0
	for _, t := range waiting {
		later += weightOf(t)
	}
	left := time.Until(c.deadline)
	fairShare := left * time.Duration(weightOf(test)) / time.Duration(weightOf(test)+later)
	available := max(left-time.Duration(later)*reservedTime, fairShare, time.Second)
	return min(c.limitOf(test), available.Truncate(time.Second))
}

func (c *checker) limitOf(test course.Test) time.Duration {
	return c.limit * time.Duration(weightOf(test))
}

func weightOf(test course.Test) int { return max(1, test.TimeFactor) }

// guardMemory stops a process that grows past maxBytes, and has it print its stacks
// first. stop returns a sentence if it did so. Only Linux has the file that this reads.
func guardMemory(process *os.Process, maxBytes int) (stop func() (excess string)) {
	var guard sync.WaitGroup
	done, sentence := make(chan struct{}), ""
	guard.Go(func() {
		for maxBytes > 0 {
			select {
			case <-done:
				return
			case <-time.After(memoryCheckInterval):
			}
			switch used := residentBytes(process.Pid); {
			case used > maxBytes && sentence == "":
				sentence = fmt.Sprintf("the test used over %d MB of memory", maxBytes>>20)
				_ = process.Signal(syscall.SIGQUIT)
			case used > maxBytes+maxBytes/8:
				_ = process.Kill()
			}
		}
	})
	return func() string {
		close(done)
		guard.Wait()
		return sentence
	}
}

func residentBytes(pid int) int {
	var size, resident int
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	_, _ = fmt.Sscan(string(text), &size, &resident) // A process that has ended uses nothing.
	return resident * os.Getpagesize()
}

// A boundedOutput keeps the two ends of what is written to it.
type boundedOutput struct {
	head, tail []byte
	dropped    bool
}

func (b *boundedOutput) Write(p []byte) (int, error) {
	room := min(len(p), outputHeadBytes-len(b.head))
	b.head, b.tail = append(b.head, p[:room]...), append(b.tail, p[room:]...)
	if len(b.tail) > 2*outputTailBytes {
		b.tail, b.dropped = append(b.tail[:0], b.tail[len(b.tail)-outputTailBytes:]...), true
	}
	return len(p), nil
}

func (b *boundedOutput) String() string {
	if b.dropped {
		return string(b.head) + "\n[...]\n" + string(b.tail)
	}
	return string(b.head) + string(b.tail)
}
