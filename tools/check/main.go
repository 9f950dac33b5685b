// Check is the program behind "make check". It runs each test of the module in
// a process of its own, so that a crash or a hang costs one test. It takes one
// test binary at a time, and a few of its tests at once, since many only wait.
//
// Usage, from the module's root:
//
//	check [-limit DURATION] [-all | SUITE...]
//	check [-limit DURATION] -grade RESULTS
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"
	"time"

	"shardkv/tests/course"
)

// maxTogether keeps the memory of the overload tests within a laptop's.
const maxTogether = 4

func main() {
	limit := flag.Duration("limit", 2*time.Minute, "how long one test may take")
	all := flag.Bool("all", false, "run the long suites too")
	results := flag.String("grade", "", "grade a stencil, and write the results to this file")
	flag.Parse()

	// Tests run in their own process groups, where a terminal's signals do not
	// reach them, so the runner must outlive each of these to end them.
	ctx, stop := signal.NotifyContext(context.Background(),
		syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	c := checker{root: ".", limit: *limit, all: *all, maxTestBytes: maxTestBytes, report: report{out: os.Stdout}}
	if *results != "" {
		c.deadline = time.Now().Add(gradingLimits * max(time.Minute, *limit))
	}
	c.detectRaceDetector(ctx)
	ok := true
	if *results == "" {
		ok = c.check(ctx, flag.Args())
	} else if err := c.grade(ctx, *results); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		ok = false
	}
	stop()
	if !ok {
		os.Exit(1)
	}
}

// A checker builds and runs the tests of one module.
type checker struct {
	root   string
	limit  time.Duration
	all    bool // run the long suites too
	race   bool
	report report

	// Only a stencil has these.
	rubric       course.Rubric
	maxTestBytes int
	deadline     time.Time // for all the grading; zero if there is none
}

// check runs the named suites, or the module's tests if none is named, and
// reports whether all went well.
func (c *checker) check(ctx context.Context, suites []string) bool {
	if err := c.buildAndRun(ctx, suites); err != nil {
		c.report.add("check", result{verdict: failed, detail: "error: " + err.Error()})
	}
	c.report.printTotals()
	return c.report.failed == 0
}

func (c *checker) buildAndRun(ctx context.Context, suites []string) error {
	if err := c.readRubric(); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	c.report.forStudents = c.rubric != nil
	scratch, err := c.makeScratchDir()
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch) //nolint:errcheck // "make clean" removes what is left.

	var tests []test
	if len(suites) == 0 {
		tests, err = c.planModule(ctx, scratch)
	} else {
		tests, err = c.planSuites(ctx, scratch, suites)
	}
	if err != nil {
		return err
	}
	for len(tests) > 0 && ctx.Err() == nil {
		end := slices.IndexFunc(tests, func(t test) bool { return t.binary != tests[0].binary })
		if end < 0 {
			end = len(tests)
		}
		c.runTogether(ctx, tests[:end], c.report.add)
		tests = tests[end:]
	}
	if ctx.Err() != nil {
		return fmt.Errorf("interrupted: %w", context.Cause(ctx))
	}
	return nil
}

// runTogether runs tests side by side, and reports them in order.
func (c *checker) runTogether(ctx context.Context, tests []test, report func(label string, r result)) {
	results := make([]chan result, len(tests))
	queue := make(chan int, len(tests))
	for i := range tests {
		results[i] = make(chan result, 1)
		queue <- i
	}
	close(queue)
	for range min(2*runtime.GOMAXPROCS(0), maxTogether) {
		go func() {
			for i := range queue {
				if ctx.Err() == nil {
					results[i] <- tests[i].run(ctx)
				}
				close(results[i])
			}
		}()
	}
	for i, t := range tests {
		if r, ran := <-results[i]; ran {
			report(t.label, r)
		}
	}
}
