package process

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	findRootOnce = sync.OnceValues(findRoot)
	buildOnce    = sync.OnceValues(build)
)

// ModuleRoot returns the directory that holds go.mod.
func ModuleRoot(t testing.TB) string {
	t.Helper()
	root, err := findRootOnce()
	require.NoError(t, err)
	return root
}

// Path returns the executable of one of the programs in cmd, up to date with its source.
func Path(t testing.TB, program string) string {
	t.Helper()
	dir, err := buildOnce()
	require.NoError(t, err)
	return filepath.Join(dir, program)
}

func findRoot() (string, error) {
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("finding go.mod: %w", err)
	}
	return filepath.Dir(strings.TrimSpace(string(goMod))), nil
}

// build builds every program. The directory outlives the test, so that the
// next test process finds them up to date and links nothing.
func build() (dir string, err error) {
	if dir := os.Getenv("SHARDKV_PROGRAMS"); dir != "" {
		return dir, nil // make check has built them, once for all its tests.
	}
	root, err := findRootOnce()
	if err != nil {
		return "", err
	}
	dir = filepath.Join(root, "build", ".programs")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}

	// "go test ./..." runs packages side by side, and each may come here.
	lock, err := os.Open(dir)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", fmt.Errorf("locking %s: %w", dir, err)
	}

	cmd := exec.Command("go", "build", "-C", root, "-o", dir, "./cmd/...")
	cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the programs: %w\n%s", err, output)
	}
	return dir, dependOnSource(root)
}

// dependOnSource opens every source directory. "go test" reuses a result until
// something that the test itself opened changes, so it would otherwise miss an
// edit to a program.
func dependOnSource(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if path == filepath.Join(root, "build") || path == filepath.Join(root, ".git") && entry.IsDir() {
			return filepath.SkipDir
		}
		return err
	})
}
