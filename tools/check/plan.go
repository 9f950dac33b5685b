package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"shardkv/tests/course"
)

const coursePackage = "tests/course"

// longSuites are the folders whose tests only "make check-all" runs.
var longSuites = []string{"tests/docs", "tests/e2e", "tests/integration", "tests/release", "tools"}

func isLong(name string) bool {
	return slices.ContainsFunc(longSuites, func(suite string) bool { return strings.HasPrefix(name+"/", suite+"/") })
}

// testFunction matches the lines of a -test.list that name something to run.
var testFunction = regexp.MustCompile(`(?m)^(Test|Fuzz|Example)\S*$`)

// planModule builds the module and returns its quick tests, or all of them. What
// does not build is reported as a failure, and the rest still runs.
func (c *checker) planModule(ctx context.Context, scratch string) ([]test, error) {
	files, err := c.listTestFiles(ctx)
	if err != nil {
		return nil, err
	}
	names := slices.Sorted(maps.Keys(files))
	if !c.all && slices.ContainsFunc(names, isLong) {
		names = slices.DeleteFunc(names, isLong)
		fmt.Fprintln(c.report.out, `These are the quick tests. "make check-all" adds the long suites.`)
	}
	fmt.Fprintf(c.report.out, "Building the tests of %d packages...\n", len(names))
	// This covers packages without tests, and compiles shared code once, not
	// once for each of the parallel builds below.
	if _, err := c.goCommand(ctx, "build", "./..."); err != nil {
		c.report.add("build", result{verdict: failed, detail: err.Error()})
	}

	tests := c.plan(ctx, scratch, names)
	if c.race && c.all {
		if tests, err = c.addTestsWithoutRace(ctx, scratch, tests); err != nil {
			return nil, err
		}
	}
	programs, err := c.buildPrograms(ctx, scratch)
	for i := range tests {
		tests[i].env = slices.Concat(tests[i].env, programs)
	}
	return tests, err
}

// addTestsWithoutRace adds the tests that a "!race" constraint keeps out of the
// first build, because they would take too long in it.
func (c *checker) addTestsWithoutRace(ctx context.Context, scratch string, tests []test) ([]test, error) {
	plain := *c
	plain.race = false
	all, err := plain.listTestFiles(ctx)
	if err != nil {
		return nil, err
	}
	raced, err := c.listTestFiles(ctx)
	var names []string
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if all[name] != raced[name] {
			names = append(names, name)
		}
	}
	for _, t := range plain.plan(ctx, filepath.Join(scratch, "norace"), names) {
		if !slices.ContainsFunc(tests, func(other test) bool { return other.label == t.label }) {
			tests = append(tests, t)
		}
	}
	c.report = plain.report
	return tests, err
}

func (c *checker) plan(ctx context.Context, scratch string, names []string) (tests []test) {
	// These binaries are thrown away, and link much sooner without debugging information.
	for _, p := range c.buildPackages(ctx, scratch, names, "-ldflags=-s -w") {
		if ctx.Err() != nil {
			break
		}
		found, err := c.testsOf(ctx, p)
		if err != nil {
			c.report.add(p.name, result{verdict: failed, detail: err.Error()})
		}
		tests = append(tests, found...)
	}
	return tests
}

// planSuites builds and returns the tests of the given suites.
func (c *checker) planSuites(ctx context.Context, scratch string, suites []string) ([]test, error) {
	var chosen []course.Test
	for _, suite := range suites {
		members := c.membersOf(suite)
		if len(members) == 0 {
			return nil, fmt.Errorf(`there is no suite %q; "make help" lists them`, suite)
		}
		chosen = append(chosen, members...)
	}

	packages, err := c.buildPackagesOf(ctx, scratch, chosen)
	if err != nil {
		return nil, err
	}
	var tests []test
	for _, member := range chosen {
		p := packages[member.Package]
		if p.name == coursePackage {
			if err := install(p.binary, filepath.Join(c.root, "build", member.Name)); err != nil {
				return nil, err
			}
		}
		tests = append(tests, c.newTest(p, member.Function()))
	}
	return tests, nil
}

// membersOf returns a suite's tests. In a stencil, each graded test is a suite of one,
// and "stage4" is the part whose title begins with "Stage 4:".
func (c *checker) membersOf(suite string) (members []course.Test) {
	for _, part := range c.rubric {
		if number, ok := strings.CutPrefix(suite, "stage"); ok && strings.HasPrefix(part.Title, "Stage "+number+":") {
			return part.Tests
		}
	}
	if graded, ok := c.rubric.Find(suite); ok {
		return []course.Test{graded}
	}
	names, _ := course.Suite(suite)
	for _, name := range names {
		members = append(members, course.Test{Package: coursePackage, Name: name})
	}
	return members
}

// testsOf asks a package's binary for its tests, fuzz targets and examples.
func (c *checker) testsOf(ctx context.Context, p testPackage) ([]test, error) {
	if p.buildErr != nil {
		return nil, p.buildErr
	}
	listing, err := runIsolated(ctx, c.limit, c.newTest(p, ""), "-test.list=.")
	if err != nil {
		return nil, fmt.Errorf("listing tests: %w\n%s", err, listing)
	}
	var tests []test
	for _, function := range testFunction.FindAllString(listing, -1) {
		tests = append(tests, c.newTest(p, function))
	}
	return tests, nil
}

func (c *checker) newTest(p testPackage, function string) test {
	name := function
	if p.name == coursePackage {
		names := course.Tests()
		if i := slices.IndexFunc(names, func(n string) bool { return course.Function(n) == function }); i >= 0 {
			name = names[i]
		}
	}
	graded, _ := c.rubric.Find(function)
	t := test{
		label:    p.name + " " + name,
		dir:      filepath.Join(c.root, p.name),
		binary:   p.binary,
		function: function,
		limit:    c.limitOf(graded),
	}
	if c.rubric != nil {
		t.maxBytes, t.env = c.maxTestBytes, stencilEnv
	}
	return t
}

// install gives a binary another name: a hard link where the file system has
// them, and otherwise a copy.
func install(binary, path string) error {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if os.Link(binary, path) == nil {
		return nil
	}
	content, err := os.ReadFile(binary)
	if err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o755)
}
