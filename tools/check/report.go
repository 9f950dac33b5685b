package main

import (
	"fmt"
	"io"
	"strings"
)

// A report prints results as they come, and counts them.
type report struct {
	out                     io.Writer
	passed, failed, skipped int
}

func (r *report) add(label string, res result) {
	fmt.Fprintf(r.out, "%s %6.2fs  %s", res.verdict, res.elapsed.Seconds(), label)
	switch res.verdict {
	case passed:
		r.passed++
		fmt.Fprintln(r.out)
	case skipped:
		r.skipped++
		fmt.Fprintf(r.out, " (%s)\n", res.detail)
	case failed:
		r.failed++
		fmt.Fprintf(r.out, "\n    %s\n", strings.ReplaceAll(explain(res.detail), "\n", "\n    "))
	}
	for _, s := range res.skippedSubtests {
		_, subtest, _ := strings.Cut(s.name, "/")
		r.add(label+"/"+subtest, result{verdict: skipped, detail: s.reason})
	}
}

func (r *report) printTotals() {
	fmt.Fprintf(r.out, "%d passed, %d failed", r.passed, r.failed)
	if r.skipped > 0 {
		fmt.Fprintf(r.out, ", %d skipped", r.skipped)
	}
	fmt.Fprintln(r.out)
}
