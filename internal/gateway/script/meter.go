// This file counts a run's steps, time and memory, and stops the run at a limit.
//
// Memory is charged when it is allocated and is never given back, because Go's
// collector does not tell us what it has freed. A run is stopped by a panic that
// only Run recovers, so a script's pcall cannot catch it.

package script

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	lua "github.com/yuin/gopher-lua"
)

// The limits of one run.
const (
	MaxSteps       = 50_000_000      // Lua instructions, or as much work in a library
	MaxDuration    = 5 * time.Second // including the time in Host.Call
	MaxMemoryBytes = 128 << 20       // allocated in total, garbage included
	MaxArrayLength = 1<<20 - 1       // items in one list
	MaxCallDepth   = 1000            // calls inside calls
	MaxPcallDepth  = 32              // pcalls inside pcalls
	MaxNesting     = 1000            // levels in a reply, or repetitions in a pattern
)

// ErrLimit is wrapped by the error of a run that has reached a limit.
var ErrLimit = errors.New("script stopped at the limit")

const (
	freeBytes   = 64 << 10
	reserveStep = 1 << 20

	// These estimate what gopher-lua allocates, with room for growth.
	stringBytes  = 32
	tableBytes   = 512
	slotBytes    = 48  // an item of a list
	entryBytes   = 192 // any other entry of a table
	closureBytes = 96  // a function, and also each variable that it captures
	replyBytes   = 128

	// itemsPerStep is how many bytes or items a tight loop handles in one step.
	itemsPerStep = 16
)

// A stop is the value of the panic that ends a run.
type stop struct{ err error }

func limitError(limit int, unit string) error {
	return fmt.Errorf("%w of %d %s", ErrLimit, limit, unit)
}

func stopAt(limit int, unit string) { panic(stop{limitError(limit, unit)}) }

// whyStopped turns the value of a panic into Run's error.
func whyStopped(cause any) error {
	if stopped, ok := cause.(stop); ok {
		return stopped.err
	}
	if cause == "lua callstack overflow" {
		return limitError(MaxCallDepth, "nested calls")
	}
	// A bug in the interpreter should cost one script and not the whole router.
	return fmt.Errorf("script stopped by a fault in the interpreter: %v", cause)
}

// A meter keeps the accounts of one run.
type meter struct {
	ctx       context.Context
	host      Host
	started   time.Time
	steps     int
	nextCheck int // the number of steps at which to call check
	used      int // bytes
	reserved  int // bytes
}

// step records n steps of work.
func (m *meter) step(n int) {
	m.steps += n
	if m.steps >= m.nextCheck {
		m.check()
	}
}

// check stops the run if it has taken too long or is no longer wanted.
func (m *meter) check() {
	if err := m.ctx.Err(); err != nil {
		panic(stop{err})
	}
	if m.steps > MaxSteps {
		stopAt(MaxSteps, "steps")
	}
	if time.Since(m.started) > MaxDuration {
		stopAt(int(MaxDuration/time.Second), "seconds")
	}
	// One instruction, such as a comparison of two strings, can read all of the
	// script's memory. So we look at the clock more often as the memory grows.
	m.nextCheck = m.steps + MaxMemoryBytes/m.reserved
}

// charge must be called before the script allocates that many bytes.
func (m *meter) charge(bytes int) {
	if bytes > MaxMemoryBytes-m.used {
		stopAt(MaxMemoryBytes>>20, "MiB of memory")
	}
	m.used += bytes
	if m.used <= m.reserved {
		return
	}
	more := (m.used - m.reserved + reserveStep - 1) / reserveStep * reserveStep
	if err := m.host.Reserve(more); err != nil {
		panic(stop{err})
	}
	m.reserved += more
	m.nextCheck = m.steps
}

// write appends to a string that is being built. It charges twice, since a builder
// holds both its old and its new buffer while it grows.
func (m *meter) write(b *strings.Builder, text string) {
	m.step(1)
	m.charge(2 * len(text))
	b.Grow(len(text))
	b.WriteString(text)
}

// newString charges for a short string that has just been made. It is also right
// for a part of a longer string, which shares that string's bytes.
func (m *meter) newString(text string) lua.LValue {
	m.charge(stringBytes)
	return lua.LString(text)
}

// A stepCounter is the context that we give to gopher-lua, which has no other hook:
// it calls Done before each instruction, to see whether it should stop.
type stepCounter struct {
	context.Context
	meter *meter
}

func (c *stepCounter) Done() <-chan struct{} {
	c.meter.step(1)
	return nil
}
