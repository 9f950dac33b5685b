package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"shardkv/tests/release/checkout"
	"shardkv/tools/bench/load"
)

// A version is one build of shardkv.
type version struct{ name string }

var (
	today   = version{"shardkv"}
	release = version{"release"}

	shardkvPrograms = []string{"shardcontroller", "server", "router"}
)

// program returns the fleet's name for one of this version's programs.
func (v version) program(name string) string { return v.name + "-" + name }

// againstRelease returns a stage on which start deploys both versions.
func againstRelease(start func(version, *site) (system, error), keys int, rows ...row) stage {
	s := stage{needs: []need{buildRelease}}
	for i, v := range []version{today, release} {
		s.sides[i] = side{name: v.name, keys: keys, start: func(site *site) (system, error) { return start(v, site) }}
	}
	for _, r := range rows {
		s.rows = append(s.rows, r.named("release-"+r.name))
	}
	return s
}

// buildRelease builds the release's programs from git history, and each version's callers.
func buildRelease(b *bench) error {
	if b.report.Versions[release.name] != "" {
		return nil
	}
	b.fleet.note("building the release")
	programs, err := checkout.Programs(b.fleet.root)
	if errors.Is(err, checkout.ErrNoHistory) {
		return missingError{err}
	}
	if err != nil {
		return err
	}
	for _, name := range shardkvPrograms {
		b.fleet.programs[release.program(name)] = filepath.Join(programs, name)
	}
	if err := b.fleet.compileCallers(); err != nil {
		return err
	}
	b.report.Versions[release.name] = checkout.Commit[:7]
	return nil
}

// compileCallers builds the same source twice. For the release, a workspace
// file puts the release's module in the place of today's.
func (f *fleet) compileCallers() error {
	source, err := checkout.Source(f.root)
	if err != nil {
		return err
	}
	module := filepath.Join("tools", "bench")
	language := strings.TrimPrefix(strings.Fields(runtime.Version())[0], "go")
	workspace := filepath.Join(f.scratch, "go.work")
	text := fmt.Sprintf("go %s\nuse %q\nreplace shardkv => %q\n", language, filepath.Join(f.root, module), source)
	if err := os.WriteFile(workspace, []byte(text), 0o600); err != nil {
		return err
	}
	if err := f.compile(today.program("callers"), module, "./callers"); err != nil {
		return err
	}
	return f.compile(release.program("callers"), module, "./callers", "GOWORK="+workspace)
}

// A versionedCluster takes its rates through its own version's client, since
// the client does much of a call's work. One program cannot link two versions
// of a module, so the callers run in a process of their own, on both sides.
type versionedCluster struct {
	*cluster
	version version
}

func (l layout) startVersion(v version, site *site) (system, error) {
	c, err := l.startCluster(v, site)
	return &versionedCluster{cluster: c, version: v}, err
}

func (c *versionedCluster) runCallers(round load.Round) (result load.Result, err error) {
	input, err := json.Marshal(round)
	if err != nil {
		return result, err
	}
	var complaint bytes.Buffer
	callers := exec.Command(c.site.programs[c.version.program("callers")], c.controller)
	callers.Stdin = bytes.NewReader(input)
	callers.Stderr = &complaint
	callers.SysProcAttr = ownGroup()
	output, err := callers.Output()
	if err != nil {
		return result, fmt.Errorf("the callers ended with %w: %s", err, bytes.TrimSpace(complaint.Bytes()))
	}
	err = json.Unmarshal(output, &result)
	return result, err
}
