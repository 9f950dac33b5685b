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
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"shardkv/tools/wasm"
)

// errSeedFails ends a run that has already printed why.
var errSeedFails = errors.New("the seed fails")

func main() {
	first := flag.Int("first", 0, "the seed that a search tries before the others")
	limit := flag.Duration("for", 2*time.Minute, "how long a search may go on")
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
	fmt.Fprintln(os.Stderr, "Building the fault tests for WebAssembly. If nothing is cached, that takes about a minute.")
	program, err := wasm.BuildFaultTests(".")
	if err != nil {
		return err
	}
	r, err := newRunner(context.Background(), program, filepath.Join(wasm.Scratch, "compiled"))
	if err != nil {
		return err
	}
	if len(args) == 1 {
		err = replay(r, seed, program.ID(), os.Stdout)
	} else {
		seed, err = search(r, first, limit, os.Stdout)
	}
	if err != nil {
		return cmp.Or(wasm.RememberFailure(".", seed), err)
	}
	return wasm.ForgetFailure(".")
}

func replay(r *runner, seed int, build string, to io.Writer) error {
	out := bufio.NewWriter(to)
	defer out.Flush() //nolint:errcheck // Nothing can be done if the reader has gone.
	fmt.Fprintf(out, "Seed %d of build %s. A change to the code, or to Go, makes another build.\n\n", seed, build)
	passed, err := r.run(seed, out)
	if err != nil {
		return err
	}
	if passed {
		fmt.Fprintf(out, "\nSeed %d passes.\n", seed)
		return nil
	}
	fmt.Fprintf(out, "\nSeed %d fails. To see it in a browser:\n\tmake lab SEED=%[1]d\n", seed)
	return errSeedFails
}

// search tries the seed first, and then those from 0 upwards, several at a time.
func search(r *runner, first int, limit time.Duration, out io.Writer) (failed int, err error) {
	type outcome struct {
		seed   int
		passed bool
		err    error
	}
	outcomes := make(chan outcome, runtime.GOMAXPROCS(0))
	deadline := time.Now().Add(limit)
	started, passed := 0, 0
	for next := first; ; passed++ {
		for started < passed+cap(outcomes) && (started == 0 || time.Now().Before(deadline)) {
			o := outcome{seed: next}
			go func() {
				o.passed, o.err = r.run(o.seed, nil)
				outcomes <- o
			}()
			next = started
			if next >= first {
				next++
			}
			started++
		}
		if passed == started {
			fmt.Fprintf(out, "The %d seeds that were tried in %v pass under the replay runtime. To search for longer:\n\tmake replay ARGS=\"-for 10m\"\n", passed, limit)
			return 0, nil
		}
		o := <-outcomes
		if !o.passed {
			fmt.Fprintf(out, "Seed %d fails under the replay runtime, in the same way every time:\n\tmake replay SEED=%[1]d\n\tmake lab SEED=%[1]d\n", o.seed)
			return o.seed, cmp.Or(o.err, errSeedFails)
		}
		fmt.Fprintf(os.Stderr, "seed %d passes\n", o.seed)
	}
}
