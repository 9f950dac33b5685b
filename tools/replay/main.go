// Replay is the program behind "make replay". It runs the random fault tests under
// WebAssembly, where a seed gives the same events every time.
//
// Usage, from the module's root:
//
//	replay SEED                    print the events of one seed
//	replay [-first N] [-for TIME]  search for a seed that fails
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime"
	"time"

	"shardkv/tools/wasm"
)

// errSeedFails ends a run that has already printed why.
var errSeedFails = errors.New("the seed fails")

func main() {
	first := flag.Int("first", 0, "the seed that a search tries before the others")
	limit := flag.Duration("for", 5*time.Minute, "how long a search may go on")
	flag.Parse()

	err := run(flag.Args(), *first, *limit)
	if err != nil && !errors.Is(err, errSeedFails) {
		fmt.Fprintln(os.Stderr, "error:", err)
	}
	if err != nil {
		os.Exit(1)
	}
}

func run(args []string, first int, limit time.Duration) (err error) {
	seed := 0
	if len(args) > 1 {
		return errors.New("name one seed, as in: make replay SEED=7")
	}
	if len(args) == 1 {
		if seed, err = wasm.ParseSeed(args[0]); err != nil {
			return err
		}
	}
	fmt.Fprintln(os.Stderr, "Building the fault tests for WebAssembly. The first time takes about a minute.")
	program, err := wasm.BuildFaultTests(".")
	if err != nil {
		return err
	}
	r, err := newRunner(context.Background(), program)
	if err != nil {
		return err
	}
	if len(args) == 1 {
		return replay(r, seed, program.ID())
	}
	return search(r, first, limit)
}

func replay(r *runner, seed int, build string) error {
	out := bufio.NewWriter(os.Stdout)
	defer out.Flush() //nolint:errcheck // Nothing can be done if the reader has gone.
	fmt.Fprintf(out, "Seed %d of build %s. A change to the code, or to Go, makes another build.\n\n", seed, build)
	passed, err := r.run(seed, out)
	if err != nil {
		return err
	}
	if passed {
		fmt.Fprintf(out, "\nSeed %d passes.\n", seed)
		if failed, found := wasm.LastFailure("."); found && failed == seed {
			return wasm.ForgetFailure(".")
		}
		return nil
	}
	fmt.Fprintf(out, "\nSeed %d fails. To see it in a browser:\n\tmake lab SEED=%[1]d\n", seed)
	return errors.Join(wasm.RememberFailure(".", seed), errSeedFails)
}

// searchSeeds is how many seeds a search tries, if it has the time.
const searchSeeds = 200

// search tries the seed first, and then those from 0 upwards, several at a time.
func search(r *runner, first int, limit time.Duration) error {
	seeds := []int{first}
	for seed := range searchSeeds {
		if seed != first {
			seeds = append(seeds, seed)
		}
	}
	type outcome struct {
		seed   int
		passed bool
		err    error
	}
	outcomes := make(chan outcome, len(seeds))
	deadline := time.Now().Add(limit)
	started, passed := 0, 0
	for {
		for ; started < min(len(seeds), passed+runtime.GOMAXPROCS(0)) && (started == 0 || time.Now().Before(deadline)); started++ {
			o := outcome{seed: seeds[started]}
			go func() {
				o.passed, o.err = r.run(o.seed, nil)
				outcomes <- o
			}()
		}
		if passed == started {
			break
		}
		o := <-outcomes
		if !o.passed {
			fmt.Printf("Seed %d fails under the replay runtime, in the same way every time:\n\tmake replay SEED=%[1]d\n\tmake lab SEED=%[1]d\n", o.seed)
			return errors.Join(wasm.RememberFailure(".", o.seed), o.err, errSeedFails)
		}
		passed++
		fmt.Fprintf(os.Stderr, "seed %d passes\n", o.seed)
	}
	fmt.Printf("All %d seeds that were tried pass under the replay runtime.\n", passed)
	if passed < len(seeds) {
		fmt.Printf("The search stopped after %v. \"make replay\" searches for five minutes, and ARGS=\"-for 1h\" for longer.\n", limit)
	}
	return wasm.ForgetFailure(".")
}
