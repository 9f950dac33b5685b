package main

import (
	"fmt"
	"io"
	"regexp"
	"strings"
)

var (
	// testifyNoise matches the parts of a failed assertion that say nothing of its cause.
	testifyNoise = regexp.MustCompile(`(?m)^ +\t(?:Error Trace:.*\n(?: +\t +\t.*\n)*|Test: .*\n|Error: +\tAn error is expected but got nil\.\n)`)
	// frames matches the frames of one goroutine's stack, and frame matches one of them.
	frames = regexp.MustCompile(`(?m)^goroutine \d+ .*:\n(?:` + frame.String() + `)+`)
	frame  = regexp.MustCompile(`\S.*\n\t\S.*\.(?:go|s):\d+.*\n`)
)

// A report prints results as they come, and counts them.
type report struct {
	out                     io.Writer
	passed, failed, skipped int
	forStudents             bool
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
		detail := explain(res.detail)
		if r.forStudents {
			detail = withoutInternals(detail)
		}
		fmt.Fprintf(r.out, "\n    %s\n", strings.ReplaceAll(detail, "\n", "\n    "))
	}
	for _, s := range res.skippedSubtests {
		_, subtest, _ := strings.Cut(s.name, "/")
		r.add(label+"/"+subtest, result{verdict: skipped, detail: s.reason})
	}
}

// withoutInternals takes from a failure's output the places in code that a student has
// not read. They stay in a stack that never comes near the student's code, and in a test
// that does not tell its story, as those of the stages do.
func withoutInternals(output string) string {
	output = frames.ReplaceAllStringFunc(output, func(stack string) string {
		if !studentsLine.MatchString(stack) && !strings.Contains(stack, "/glue") {
			return stack
		}
		var kept strings.Builder
		for _, f := range frame.FindAllString(stack, -1) {
			if studentsLine.MatchString(f) {
				kept.WriteString(f)
			}
		}
		return kept.String()
	})
	if !strings.Contains(output, "=== RUN   TestStage") {
		return output
	}
	return testifyNoise.ReplaceAllString(output, "")
}

func (r *report) printTotals() {
	fmt.Fprintf(r.out, "%d passed, %d failed", r.passed, r.failed)
	if r.skipped > 0 {
		fmt.Fprintf(r.out, ", %d skipped", r.skipped)
	}
	fmt.Fprintln(r.out)
}
