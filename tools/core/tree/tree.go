// Package tree says which files are the core, and writes them out as a module.
// "make core" writes them as they are, and "make stencil" starts from them.
package tree

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
)

// packages are the core's directories. Their subdirectories are not included.
var packages = []string{
	"client", "common", "net", "server", "shardcontroller",

	"internal/budget", "internal/ext", "internal/keyspace", "internal/protocol",
	"internal/replica", "internal/rpc", "internal/store", "internal/trigger",

	"cmd/client", "cmd/server", "cmd/shardcontroller", "cmd/simple_client",
	"internal/cli", "internal/cli/charset", "internal/cli/commands", "internal/cli/console", "internal/cli/repl",

	"tests/harness/hang",

	"tests/course", "tests/faults", "tests/harness/cluster", "internal/sim/simnet", "internal/sim/trace",
}

// otherFiles are the core's files that are not in a package.
var otherFiles = []string{
	"go.mod", "go.sum",
	"docs/learn/concepts.md", "docs/learn/tour.md", "docs/learn/handoff.md",
}

// ownFiles is the directory of the files that the core has in a version of its
// own: each wiring file, the README and the Makefile. The underscore hides it from Go.
const ownFiles = "tools/core/_files"

// Files holds the text of a module's files, by their paths within it.
type Files map[string]string

// Core returns the core of the module in the directory root.
func Core(root string) (Files, error) {
	source := os.DirFS(root)
	files := Files{}
	for _, dir := range packages {
		if err := files.AddPackage(source, dir); err != nil {
			return nil, err
		}
	}
	if err := files.Add(source, otherFiles...); err != nil {
		return nil, err
	}
	own := os.DirFS(filepath.Join(root, ownFiles))
	err := fs.WalkDir(own, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		return files.Add(own, name)
	})
	return files, err
}

// AddPackage adds the Go files of dir, except those that belong to an extension.
func (f Files) AddPackage(source fs.FS, dir string) error {
	entries, err := fs.ReadDir(source, dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), ".go") || strings.HasPrefix(entry.Name(), "ext_") {
			continue
		}
		if err := f.Add(source, path.Join(dir, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

// Add adds the named files.
func (f Files) Add(source fs.FS, names ...string) error {
	for _, name := range names {
		text, err := fs.ReadFile(source, name)
		if err != nil {
			return err
		}
		f[name] = string(text)
	}
	return nil
}

// Write writes the files into out, which must be new or empty. Then it drops
// from go.mod the libraries that they do not use.
func (f Files) Write(out string) error {
	entries, err := os.ReadDir(out)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w; name a new directory", err)
	}
	if len(entries) > 0 {
		return fmt.Errorf("%s is not empty, and may hold someone's work; name a new directory", out)
	}
	for name, text := range f {
		if err := writeFile(filepath.Join(out, name), text); err != nil {
			return err
		}
	}
	_, err = Run(out, "go", "mod", "tidy")
	return err
}

func writeFile(name, text string) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	mode := fs.FileMode(0o644)
	if strings.HasPrefix(text, "#!") {
		mode = 0o755
	}
	return os.WriteFile(name, []byte(text), mode)
}

// Run runs a program in dir, and returns all that it prints.
func Run(dir, program string, args ...string) (string, error) {
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w\n%s", program, strings.Join(args, " "), err, output)
	}
	return string(output), nil
}
