package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"shardkv/tests/course"
)

// maxOutputBytes bounds what one test adds to the results.
const maxOutputBytes = 16 << 10

var (
	// unwritten matches the error of a stencil's stub, where that ended a test.
	unwritten = regexp.MustCompile(`(?m)^(?:panic: | +\t +\t.*?)(` + course.NotWritten + `.*?HANDOUT\.md)`)
	// complaint matches the line that says why a test failed.
	complaint = regexp.MustCompile(`(?m)^(panic: .*|fatal error: .*|WARNING: DATA RACE| +\tError: .*)`)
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
	for i, part := range c.rubric {
		fmt.Fprintln(c.report.out, part.Title)
		outcomes := slices.Repeat([]result{{verdict: failed, detail: "the code does not build"}}, len(part.Tests))
		if buildErr == nil {
			outcomes = c.runPart(ctx, packages, part)
		}
		if ctx.Err() != nil {
			return fmt.Errorf("interrupted: %w", context.Cause(ctx))
		}
		for j, test := range part.Tests {
			mark := markOf(test, fmt.Sprintf("%d.%d", i+1, j+1), outcomes[j])
			results.Score, results.Tests = results.Score+mark.Score, append(results.Tests, mark)
			c.printMark(mark)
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

func (c *checker) runPart(ctx context.Context, packages map[string]testPackage, part course.Part) (outcomes []result) {
	var tests []test
	for _, graded := range part.Tests {
		tests = append(tests, c.newTest(packages[graded.Package], graded.Function()))
	}
	c.runTogether(ctx, tests, func(_ string, r result) { outcomes = append(outcomes, r) })
	return outcomes
}

// markOf gives a skipped test nothing, as it has shown nothing.
func markOf(test course.Test, number string, r result) course.Mark {
	mark := course.Mark{Name: test.Name, Number: number, MaxScore: test.Points}
	if r.verdict == passed {
		mark.Score = test.Points
	} else {
		mark.Output = clip(explain(r.detail))
	}
	return mark
}

func (c *checker) printMark(mark course.Mark) {
	fmt.Fprintf(c.report.out, "  %2d/%-2d  %s\n", mark.Score, mark.MaxScore, mark.Name)
	if mark.Output == "" {
		return
	}
	reason := complaint.FindString(mark.Output)
	if reason == "" {
		reason = mark.Output[strings.LastIndex(mark.Output, "\n")+1:]
	}
	fmt.Fprintf(c.report.out, "         %.200s\n", strings.Join(strings.Fields(reason), " "))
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
