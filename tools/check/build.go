package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"shardkv/tests/course"
)

// A testPackage is a package with tests, and the outcome of building them.
type testPackage struct {
	name     string // relative to the module's root
	binary   string
	buildErr error
}

// detectRaceDetector turns the race detector on if it can be built here.
func (c *checker) detectRaceDetector(ctx context.Context) {
	c.race = true
	if _, err := c.goCommand(ctx, "build", "runtime/cgo", "runtime/race"); err != nil {
		c.race = false
		fmt.Fprintln(c.report.out, "Running without the race detector: it needs cgo and a C compiler.")
	}
}

// makeScratchDir makes a directory for this run's test binaries.
func (c *checker) makeScratchDir() (string, error) {
	build, err := filepath.Abs(filepath.Join(c.root, "build"))
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(build, 0o755); err != nil {
		return "", err
	}
	return os.MkdirTemp(build, ".check-")
}

// listTestFiles returns the test files of each package that has any, by its directory.
func (c *checker) listTestFiles(ctx context.Context) (map[string]string, error) {
	const format = `{{if or .TestGoFiles .XTestGoFiles .Error}}.{{slice .ImportPath (len .Module.Path)}} {{.TestGoFiles}}{{.XTestGoFiles}}{{end}}`
	listing, err := c.goCommand(ctx, "list", "-e", "-f", format, "./...")
	files := map[string]string{}
	for line := range strings.Lines(listing) {
		name, list, _ := strings.Cut(line, " ")
		files[strings.TrimPrefix(name, "./")] = list
	}
	return files, err
}

// buildPrograms builds cmd for the tests that start real programs, and returns
// the environment that tells them where.
func (c *checker) buildPrograms(ctx context.Context, scratch string) ([]string, error) {
	if _, err := os.Stat(filepath.Join(c.root, "cmd")); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	dir, plain := filepath.Join(scratch, "programs"), checker{root: c.root}
	_, err := plain.goCommand(ctx, "build", "-o", dir+string(filepath.Separator), "./cmd/...")
	return []string{"SHARDKV_PROGRAMS=" + dir}, err
}

// buildPackages builds a test binary for each named package. Vetting is left to "make lint".
func (c *checker) buildPackages(ctx context.Context, scratch string, names []string, flags ...string) []testPackage {
	packages := make([]testPackage, len(names))
	var builds errgroup.Group
	builds.SetLimit(runtime.GOMAXPROCS(0))
	for i, name := range names {
		builds.Go(func() error {
			binary := filepath.Join(scratch, name, filepath.Base(name)+".test")
			_, err := c.goCommand(ctx, "test", slices.Concat(flags, []string{"-c", "-vet=off", "-o", binary, "./" + name})...)
			packages[i] = testPackage{name: name, binary: binary, buildErr: err}
			return nil
		})
	}
	_ = builds.Wait() // Each package keeps its own error.
	return packages
}

// buildPackagesOf builds each package that has one of the tests, and stops at a failure.
func (c *checker) buildPackagesOf(ctx context.Context, scratch string, tests []course.Test, flags ...string) (map[string]testPackage, error) {
	packages := map[string]testPackage{}
	for _, test := range tests {
		if _, built := packages[test.Package]; !built {
			packages[test.Package] = c.buildPackages(ctx, scratch, []string{test.Package}, flags...)[0]
		}
		if err := packages[test.Package].buildErr; err != nil {
			return nil, err
		}
	}
	return packages, nil
}

// goCommand runs a subcommand of go in the module's root and returns what it prints.
func (c *checker) goCommand(ctx context.Context, subcommand string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "go", subcommand)
	cmd.Dir = c.root
	if c.race {
		cmd.Args = append(cmd.Args, "-race")
	} else {
		cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0")
	}
	if !c.deadline.IsZero() {
		// Go would start a compiler for each core of the host, however little memory the grader has.
		cmd.Env = append(cmd.Environ(), "GOMAXPROCS=2")
	}
	cmd.Args = append(cmd.Args, args...)

	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w\n%s%s", subcommand, err, stdout, &stderr)
	}
	return string(stdout), nil
}
