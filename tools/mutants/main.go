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
	core, err := coreTests()
	if err != nil {
		return err
	}
	var all []string
	for _, m := range chosen {
		all = append(all, m.selections(core)...)
	}
	slices.Sort(all)
	if failure, err := firstFailure(scratch, nil, slices.Compact(all)); err != nil || failure != "" {
		return errors.Join(fmt.Errorf("the suite must pass without a flaw: %s", failure), err)
	}
	caught, missed := 0, 0
	for _, f := range chosen {
		failure, err := try(scratch, f.flaw, f.selections(core))
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", f.name, err)
		case failure == "":
			missed++
			fmt.Printf("MISSED  %s\n", f.name)
		default:
			caught++
			fmt.Printf("caught  %s: %s\n", f.name, failure)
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

// coreTests returns a pattern for the named tests that are not an extension's.
func coreTests() (pattern string, err error) {
	files, err := filepath.Glob(filepath.Join(suite, "*_test.go"))
	var names []string
	for _, file := range files {
		source, err := os.ReadFile(file)
		if err != nil {
			return "", err
		}
		for _, declared := range declaredTest.FindAllStringSubmatch(string(source), -1) {
			if name := declared[1]; !strings.HasPrefix(filepath.Base(file), "ext_") && !strings.Contains(name, "Random") {
				names = append(names, name)
			}
		}
	}
	return "^(" + strings.Join(names, "|") + ")$", err
}

var declaredTest = regexp.MustCompile(`(?m)^func (Test\w+)\(t `)

// selections returns a flag for each run of the tests. The quickest runs come first.
func (m mutant) selections(coreTests string) []string {
	if m.test == "" {
		return []string{"-test.run=" + coreTests, "-test.run=Random", "-test.skip=Random|" + coreTests}
	}
	return []string{"-test.run=^" + m.test + "$"}
}

func try(scratch string, f flaw, selections []string) (failure string, err error) {
	flawed, err := f.apply(".")
	if err != nil {
		return "", err
	}
	replacement := filepath.Join(scratch, "flawed.go")
	if err := os.WriteFile(replacement, flawed, 0o644); err != nil {
		return "", err
	}
	return firstFailure(scratch, map[string]string{f.file: replacement}, selections)
}

var failedTest = regexp.MustCompile(`(?m)^--- FAIL: (\w+)`)

// firstFailure returns the first test that fails, or "".
// A build error or a crash is an error, not a catch.
func firstFailure(scratch string, replace map[string]string, selections []string) (failure string, err error) {
	overlay, binary := filepath.Join(scratch, "overlay.json"), filepath.Join(scratch, "faults.test")
	text, _ := json.Marshal(struct{ Replace map[string]string }{replace})
	if err := os.WriteFile(overlay, text, 0o644); err != nil {
		return "", err
	}
	if output, err := exec.Command("go", "test", "-c", "-vet=off", "-overlay", overlay, "-o", binary, "./"+suite).CombinedOutput(); err != nil {
		return "", fmt.Errorf("it does not build: %w\n%s", err, output)
	}
	for _, selection := range selections {
		test := exec.Command(binary, selection, "-test.failfast", "-test.timeout=5m", "-pictures", scratch, "-search=0")
		test.Dir = suite
		output, err := test.CombinedOutput()
		if failed := failedTest.FindSubmatch(output); failed != nil {
			return string(failed[1]), nil
		}
		if err != nil {
			return "", fmt.Errorf("the suite crashed: %w\n%.2000s", err, output)
		}
	}
	return "", nil
}
