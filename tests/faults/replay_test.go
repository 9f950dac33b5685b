package faults

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"shardkv/internal/sim/simnet"
	"shardkv/internal/sim/trace"
	"shardkv/tests/harness/hang"
)

// A seed fixes a run's choices, but not the order in which Go runs its goroutines.
// So "make replay" and the lab build these tests for WebAssembly, where the seed
// fixes that too. This file is what a seed does there.

const isReplay = runtime.GOOS == "wasip1"

// labOutput is the file descriptor from which the lab reads a replay's steps.
const labOutput = 3

// A replayStep is one instant at which something happened.
type replayStep struct {
	Scene      trace.Scene        `json:"scene"`
	Messages   []trace.Message    `json:"messages"`
	Entries    []trace.Entry      `json:"entries"`
	Violations []*trace.Violation `json:"violations"`
}

// replay runs a seed, and prints its events as they happen. It records the steps
// whether or not the lab is reading, since any other work would change the run.
func replay(t *testing.T, seed int) {
	story := &trace.Journal{}
	var steps []replayStep
	defer hang.Watch(fmt.Sprint("seed ", seed), spinLimit, story)()
	defer func() { writeForLab(steps, checkCalls(t, story)) }()
	synctest.Test(t, func(t *testing.T) {
		network, noted := simnet.New(), make(chan struct{}, 1)
		story.OnNote = func(e trace.Entry) {
			fmt.Println(e)
			select {
			case noted <- struct{}{}:
			default:
			}
		}
		var recording sync.WaitGroup
		recording.Go(func() { steps = recordSteps(t.Context(), network, story, noted) })
		t.Cleanup(recording.Wait)
		storm(t, seed, network, story)
	})
}

func recordSteps(ctx context.Context, network *simnet.Network, story *trace.Journal, noted <-chan struct{}) (steps []replayStep) {
	for told := 0; ctx.Err() == nil; {
		select {
		case <-noted:
			time.Sleep(time.Nanosecond) // All that happens in this instant is one step.
		case <-ctx.Done():
		}
		if entries := story.Entries(told); len(entries) > 0 {
			told += len(entries)
			steps = append(steps, replayStep{Scene: trace.Look(network, controller, keys), Messages: story.InFlight(), Entries: entries})
		}
	}
	return steps
}

func writeForLab(steps []replayStep, violation *trace.Violation) {
	out := json.NewEncoder(os.NewFile(labOutput, "lab"))
	for _, step := range steps {
		if violation != nil && step.Entries[len(step.Entries)-1].At >= violation.At {
			step.Violations, violation = []*trace.Violation{violation}, nil
		}
		if out.Encode(step) != nil {
			return // Nobody is reading.
		}
	}
}

// searchForReplay follows a native failure. It prints the command for a seed that
// fails under the replay runtime, and so fails every time.
func searchForReplay(t *testing.T, failed int) {
	const root, tool = "../..", "./tools/replay"
	t.Logf("Go schedules each run differently, so seed %d may not fail again. To try it 50 times:\n"+
		"\tgo test ./tests/faults -run TestRandomFaults -seed %[1]d -count 50 -failfast -search 0", failed)
	if _, err := os.Stat(filepath.Join(root, tool)); err != nil {
		return
	}
	const later = `"make replay" searches for a seed that fails every time.`
	if *search == 0 {
		t.Log(later)
		return
	}
	ctx := t.Context()
	if deadline, isSet := t.Deadline(); isSet {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline.Add(-5*time.Second))
		defer cancel()
	}
	command := exec.CommandContext(ctx, "go", "run", tool, "-first", strconv.Itoa(failed), "-for", search.String())
	command.Dir, command.WaitDelay = root, time.Second // Left to itself, the search ends within its limit.
	// It exits with an error if it finds a seed.
	if found, _ := command.Output(); len(found) > 0 {
		t.Log(string(found))
	} else {
		t.Log(later)
	}
}
