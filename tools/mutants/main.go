// Mutants shows that the fault tests can fail. It builds them with one flaw at
// a time, through the go command's -overlay so that the source is never touched,
// and fails unless each flaw is caught. Run it from the module's root; its
// arguments, if any, are the names of the flaws to try.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const suite = "tests/faults"

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(names []string) error {
	scratch, err := os.MkdirTemp("", "mutants")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	chosen := slices.DeleteFunc(allMutants(), func(m mutant) bool { return len(names) > 0 && !slices.Contains(names, m.name) })
	var all []string
	for _, m := range chosen {
		all = append(all, m.selections()...)
	}
	slices.Sort(all)
	if failures, err := failuresWith(scratch, nil, slices.Compact(all)); err != nil || len(failures) > 0 {
		return errors.Join(fmt.Errorf("the suite must pass without a flaw: %v", failures), err)
	}
	caught, missed := 0, 0
	for _, f := range chosen {
		failures, err := try(scratch, f)
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", f.name, err)
		case len(failures) == 0:
			missed++
			fmt.Printf("MISSED  %s\n", f.name)
		default:
			caught++
			fmt.Printf("caught  %s: %s\n", f.name, strings.Join(failures, ", "))
		}
	}
	fmt.Printf("%d caught, %d missed\n", caught, missed)
	if missed > 0 || caught == 0 {
		return errors.New("the suite does not catch every flaw that was named")
	}
	return nil
}

// apply returns the flawed text of f's file under root.
func (f flaw) apply(root string) ([]byte, error) {
	source, err := os.ReadFile(filepath.Join(root, f.file))
	if err != nil {
		return nil, err
	}
	if n := strings.Count(string(source), f.correct); n != 1 {
		return nil, fmt.Errorf("the flaw no longer applies: %s has %q %d times, not once; update tools/mutants/flaws.go", f.file, f.correct, n)
	}
	return []byte(strings.Replace(string(source), f.correct, f.flawed, 1)), nil
}

// selections returns a flag for each run of the tests.
func (m mutant) selections() []string {
	if m.test == "" {
		return []string{"-test.skip=Random", "-test.run=Random"}
	}
	return []string{"-test.run=^" + m.test + "$"}
}

func try(scratch string, f mutant) ([]string, error) {
	flawed, err := f.apply(".")
	if err != nil {
		return nil, err
	}
	replacement := filepath.Join(scratch, "flawed.go")
	if err := os.WriteFile(replacement, flawed, 0o644); err != nil {
		return nil, err
	}
	return failuresWith(scratch, map[string]string{f.file: replacement}, f.selections())
}

var failedTest = regexp.MustCompile(`(?m)^--- FAIL: (\w+)`)

// failuresWith returns the first test that fails in each selection.
// A build error or a crash is an error, not a catch.
func failuresWith(scratch string, replace map[string]string, selections []string) (failures []string, err error) {
	overlay, binary := filepath.Join(scratch, "overlay.json"), filepath.Join(scratch, "faults.test")
	text, _ := json.Marshal(struct{ Replace map[string]string }{replace})
	if err := os.WriteFile(overlay, text, 0o644); err != nil {
		return nil, err
	}
	if output, err := exec.Command("go", "test", "-c", "-vet=off", "-overlay", overlay, "-o", binary, "./"+suite).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("it does not build: %w\n%s", err, output)
	}
	for _, selection := range selections {
		test := exec.Command(binary, selection, "-test.failfast", "-test.timeout=5m", "-pictures", scratch, "-search=0")
		test.Dir = suite
		output, err := test.CombinedOutput()
		if failed := failedTest.FindSubmatch(output); failed != nil {
			failures = append(failures, string(failed[1]))
		} else if err != nil {
			return nil, fmt.Errorf("the suite crashed: %w\n%.2000s", err, output)
		}
	}
	return failures, nil
}
