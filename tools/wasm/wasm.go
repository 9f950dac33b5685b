// Package wasm builds the WebAssembly programs that "make replay" and "make lab" share.
package wasm

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

// Scratch is where builds are kept, below the module's root.
const Scratch = "build/.wasm"

// A Program is the bytes of a WebAssembly module.
type Program []byte

// ID names a build. Two runs are the same only if their builds are.
func (p Program) ID() string { return fmt.Sprintf("%.4x", sha256.Sum256(p)) }

// Build runs a go command, such as "build ./cmd/x", in the module at root.
// It leaves the program in the file out, which makes the next build quicker.
func Build(root, out, verb string, args ...string) (Program, error) {
	out, err := filepath.Abs(out)
	if err != nil {
		return nil, err
	}
	// Without -trimpath, the same code in another directory would be another build.
	command := exec.Command("go", append([]string{verb, "-trimpath", "-buildvcs=false", "-o", out}, args...)...)
	command.Dir = root
	command.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm", "GOFLAGS=")
	if output, err := command.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("the code does not build (%w):\n%s", err, output)
	}
	return os.ReadFile(out)
}

// BuildFaultTests builds the program that runs a seed.
func BuildFaultTests(root string) (Program, error) {
	return Build(root, filepath.Join(root, Scratch, "faults.wasm"), "test", "-c", "-vet=off", "./tests/faults")
}

// SeedArgs returns that program's arguments. The lab's page/worker.js has the same.
func SeedArgs(seed int) []string {
	return []string{"faults", "-test.run=^TestRandomFaults$", "-seed=" + strconv.Itoa(seed)}
}

// ParseSeed reads a seed that a person has typed.
func ParseSeed(text string) (int, error) {
	seed, err := strconv.ParseUint(strings.TrimSpace(text), 10, 31)
	if err != nil {
		return 0, fmt.Errorf("%.40q is not a seed; give a whole number from 0 to 2147483647, as in SEED=7", text)
	}
	return int(seed), nil
}

func failureFile(root string) string { return filepath.Join(root, Scratch, "failed-seed") }

// RememberFailure makes seed the one that the lab opens.
func RememberFailure(root string, seed int) error {
	return os.WriteFile(failureFile(root), []byte(strconv.Itoa(seed)), 0o644)
}

// ForgetFailure undoes RememberFailure.
func ForgetFailure(root string) error {
	if err := os.Remove(failureFile(root)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// LastFailure returns the seed that failed last, if there is one.
func LastFailure(root string) (seed int, found bool) {
	text, _ := os.ReadFile(failureFile(root))
	seed, err := ParseSeed(string(text))
	return seed, err == nil
}
