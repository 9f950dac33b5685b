package main

import (
	"strings"
	"time"
)

type verdict string

const (
	passed  verdict = "PASS"
	failed  verdict = "FAIL"
	skipped verdict = "SKIP"
)

// A result is the outcome of one test.
type result struct {
	verdict         verdict
	detail          string // a failure's output, or the reason for a skip
	elapsed         time.Duration
	skippedSubtests []skip
}

type skip struct{ name, reason string }

// judge reads the verbose output of a process that was to run one test.
func judge(function, output string, exitErr error) result {
	if exitErr != nil {
		return result{verdict: failed, detail: output + exitErr.Error()}
	}
	skips := findSkips(output)
	for _, s := range skips {
		if s.name == function {
			return result{verdict: skipped, detail: s.reason}
		}
	}
	// Exit status 0 alone proves nothing: the test may not exist, or may have called os.Exit.
	if !strings.Contains(output, "--- PASS: "+function+" (") {
		return result{verdict: failed, detail: output + "the test did not run to its end"}
	}
	return result{verdict: passed, skippedSubtests: skips}
}

// findSkips returns every skipped test and subtest. The reason for a skip is
// the last line that the test logged.
func findSkips(output string) []skip {
	var skips []skip
	var running string
	lastLogged := map[string]string{}
	for line := range strings.Lines(output) {
		switch words := strings.Fields(line); {
		case len(words) == 3 && words[0] == "===": // === RUN   TestName
			running = words[2]
		case len(words) == 4 && words[0] == "---": // --- SKIP: TestName (0.00s)
			if words[1] == "SKIP:" {
				skips = append(skips, skip{name: words[2], reason: lastLogged[words[2]]})
			}
		case len(words) > 0:
			lastLogged[running] = strings.TrimSpace(line)
		}
	}
	return skips
}
