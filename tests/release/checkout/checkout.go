// Package checkout takes the release out of git history and builds it, so that
// tests and benchmarks can run it beside the code that is being worked on.
package checkout

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// Commit is the release: cluster version 1, and format 1 on disk.
const Commit = "7781b97a2dfe3072746577ca0199cd600b872aaa"

// ErrNoHistory means that git cannot supply the release.
var ErrNoHistory = errors.New("the release, commit " + Commit[:7] + ", is not in this checkout's git history; " +
	`fetch the full history with "git fetch --unshallow", or clone the repository again without --depth`)

// sourcePaths select what the programs are built from. The release's tests are
// left out, so that a search of the tree does not take them for today's.
var sourcePaths = []string{"go.mod", "go.sum", "client", "cmd", "common", "internal", "net", "server", "shardcontroller", ":!*_test.go"}

// Source returns a directory that holds the release's Go module. Root is the top
// of this repository. Several processes may call Source at once.
func Source(root string) (string, error) {
	cache, lock, err := lockCache(root)
	if err != nil {
		return "", err
	}
	defer lock.Close()

	source := filepath.Join(cache, "source")
	if _, err := os.Stat(source); err == nil {
		return source, nil
	}
	// The directory gets its name last, so an interrupted run leaves nothing
	// that the next run would trust.
	partial := source + ".partial"
	if err := os.RemoveAll(partial); err != nil {
		return "", err
	}
	if err := extract(root, partial); err != nil {
		return "", err
	}
	if err := os.Rename(partial, source); err != nil {
		return "", err
	}
	return source, nil
}

// Programs returns a directory that holds the release's executables, under the
// names that they have in cmd. Several processes may call Programs at once.
func Programs(root string) (string, error) {
	source, err := Source(root)
	if err != nil {
		return "", err
	}
	cache, lock, err := lockCache(root)
	if err != nil {
		return "", err
	}
	defer lock.Close()

	// Go links nothing if the programs are up to date. After a change of
	// compiler it builds them again, which keeps a benchmark fair.
	programs := filepath.Join(cache, "programs") + string(filepath.Separator)
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags", "-X shardkv/internal/cli.Version="+Commit[:7], "-o", programs, "./cmd/...")
	build.Dir = source
	build.Env = append(build.Environ(), "CGO_ENABLED=0", "GOWORK=off")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the release: %w\n%s", err, output)
	}
	return filepath.Clean(programs), nil
}

// lockCache returns the directory under build/ in which the release is kept.
// Other processes wait for it until the returned file is closed.
func lockCache(root string) (string, *os.File, error) {
	cache, err := filepath.Abs(filepath.Join(root, "build", ".release-"+Commit[:7]))
	if err != nil {
		return "", nil, err
	}
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return "", nil, err
	}
	lock, err := os.Open(cache)
	if err != nil {
		return "", nil, err
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		lock.Close()
		return "", nil, fmt.Errorf("locking %s: %w", cache, err)
	}
	return cache, lock, nil
}

// extract writes the release's source into dir.
func extract(root, dir string) error {
	if output, err := exec.Command("git", "-C", root, "cat-file", "-e", Commit).CombinedOutput(); err != nil {
		return fmt.Errorf("%w (git cat-file: %w %s)", ErrNoHistory, err, bytes.TrimSpace(output))
	}
	var complaint bytes.Buffer
	git := exec.Command("git", "-C", root, "archive", "--format=zip", Commit)
	git.Args = append(git.Args, sourcePaths...)
	git.Stderr = &complaint
	zipped, err := git.Output()
	if err != nil {
		return fmt.Errorf("git archive: %w\n%s", err, &complaint)
	}
	archive, err := zip.NewReader(bytes.NewReader(zipped), int64(len(zipped)))
	if err != nil {
		return fmt.Errorf("reading git's archive of the release: %w", err)
	}
	return os.CopyFS(dir, archive)
}
