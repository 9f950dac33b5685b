package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"shardkv/tests/course"
	"shardkv/tests/harness/hang"
)

// maxOutputBytes bounds what one test adds to the results.
const maxOutputBytes = 16 << 10

var (
	// unwritten matches the error of a stencil's stub, where that ended a test.
	unwritten = regexp.MustCompile(`(?m)^(?:panic: | +\t +\t.*?)(` + course.NotWritten + `.*?HANDOUT\.md)`)
	// complaint matches the line that says why a test failed.
	complaint = regexp.MustCompile(`(?m)^(panic: .*|fatal error: .*|WARNING: DATA RACE|` + hang.Prefix + `.*| +\tError: .*)`)
	// story matches the message of a failed assertion, from the end of its complaint.
	story = regexp.MustCompile(`^(?:\n +\t(?: +\t|Test:).*|\n *)*\n +\tMessages: +\t(.*)`)
	// studentsLine matches a line of a student's code in a stack.
	studentsLine = regexp.MustCompile(`(?m)^\s+\S*/(assignment/\w+\.go:\d+)`)
)

// grade runs the tests of a stencil's rubric, prints their points, and writes
// them to path for Gradescope. A low score is no error.
func (c *checker) grade(ctx context.Context, path string) error {
	if err := c.readRubric(); err != nil {
		return err
	}
	scratch, err := c.makeScratchDir()
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch) //nolint:errcheck // "make clean" removes what is left.

	var results course.Results
	packages, buildErr := c.buildPackagesOf(ctx, scratch, c.rubric.Tests(), "-ldflags=-s -w")
	if buildErr != nil {
		results.Output = "The code does not build, so no test ran.\n" + clip(buildErr.Error())
		fmt.Fprintln(c.report.out, results.Output)
	}
	waiting, complete := c.rubric.Tests(), 0 // complete counts the first parts that have full marks.
	for i, part := range c.rubric {
		fmt.Fprintln(c.report.out, part.Title)
		before := results.Score
		for j, test := range part.Tests {
			waiting = waiting[1:]
			outcome := result{verdict: failed}
			switch {
			case buildErr != nil:
				outcome.detail = "the code does not build"
			case complete < part.Requires:
				outcome.detail = fmt.Sprintf("not run until the first %d stages have full marks", part.Requires)
			default:
				// One test at a time, so that each may use nearly all the memory.
				t := c.newTest(packages[test.Package], test.Function())
				t.limit = c.timeFor(test, waiting)
				if t.function == "TestRandomFaults" {
					t.args = []string{"-search=0"} // A search for a replay would take too much time and memory.
				}
				outcome = t.run(ctx)
			}
			if ctx.Err() != nil {
				return fmt.Errorf("interrupted: %w", context.Cause(ctx))
			}
			mark := markOf(test, fmt.Sprintf("%d.%d", i+1, j+1), outcome)
			results.Score, results.Tests = results.Score+mark.Score, append(results.Tests, mark)
			c.printMark(mark)
		}
		if complete == i && results.Score-before == part.Points() {
			complete++
		}
	}
	fmt.Fprintf(c.report.out, "Score: %d of %d. The details are in %s.\n", results.Score, c.rubric.Points(), path)
	text, err := json.MarshalIndent(results, "", "  ")
	return errors.Join(err, os.WriteFile(path, append(text, '\n'), 0o644))
}

func (c *checker) readRubric() error {
	text, err := os.ReadFile(filepath.Join(c.root, course.RubricFile))
	if err == nil {
		err = json.Unmarshal(text, &c.rubric)
	}
	if err != nil {
		return fmt.Errorf("cannot read a stencil's %s: %w", course.RubricFile, err)
	}
	return nil
}

// markOf gives a skipped test nothing, as it has shown nothing.
func markOf(test course.Test, number string, r result) course.Mark {
	mark := course.Mark{Name: test.Name, Number: number, MaxScore: test.Points}
	if r.verdict == passed {
		mark.Score = test.Points
	} else {
		mark.Output = clip(withReasonFirst(explain(r.detail)))
	}
	return mark
}

func (c *checker) printMark(mark course.Mark) {
	fmt.Fprintf(c.report.out, "  %2d/%-2d  %s\n", mark.Score, mark.MaxScore, mark.Name)
	if mark.Output == "" {
		return
	}
	reason, _, _ := strings.Cut(mark.Output, "\n")
	fmt.Fprintf(c.report.out, "         %s\n", reason)
}

// withReasonFirst puts the sentence that says why a test failed before all its output.
func withReasonFirst(output string) string {
	if !strings.Contains(output, "\n") {
		return output
	}
	reason := output[strings.LastIndex(output, "\n")+1:]
	if at := complaint.FindStringIndex(output); at != nil {
		reason = strings.TrimPrefix(strings.TrimSpace(output[at[0]:at[1]]), "Error:")
		reason = strings.Replace(reason, " [recovered, repanicked]", "", 1)
		rest := output[at[1]:]
		if message := story.FindStringSubmatch(rest); message != nil {
			reason = message[1]
		} else if line := studentsLine.FindStringSubmatch(rest); line != nil && output[at[0]] != ' ' {
			reason += " (at " + line[1] + ")"
		} else if strings.HasSuffix(reason, ":") {
			next, _, _ := strings.Cut(strings.TrimSpace(rest), "\n")
			reason += " " + next
		}
	}
	return fmt.Sprintf("%.400s\n\n%s", strings.Join(strings.Fields(reason), " "), output)
}

// explain returns a failed test's output, or only the function to write if it
// stopped at one.
func explain(output string) string {
	if match := unwritten.FindStringSubmatch(output); match != nil {
		return match[1]
	}
	return strings.TrimSpace(output)
}

// clip keeps the two ends of a long text.
func clip(text string) string {
	if len(text) <= maxOutputBytes {
		return text
	}
	return text[:maxOutputBytes/2] + "\n[...]\n" + text[len(text)-maxOutputBytes/2:]
}
