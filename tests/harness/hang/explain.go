// Package hang says where a test is stuck. Go prints the stack of every goroutine,
// and this package picks the few lines that matter: in a stencil, the student's.
package hang

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// maxPlaces keeps an explanation on one screen.
const maxPlaces = 6

// A suspicion orders goroutines, with the likeliest cause of a hang first.
type suspicion int

const (
	holdsLock suspicion = iota
	running
	waitsForLock
	waitsInTest
	waits
)

// A suspect is a line at which some goroutines have stopped.
type suspect struct {
	frame
	suspicion suspicion
	doing     string
}

// Explain returns the reason, and then the lines at which the goroutines of dump are.
func Explain(reason, dump string) string { return explain(reason, parse(dump)) }

func explain(reason string, all []goroutine) string {
	suspects := cmp.Or(describe(suspectsIn(all, frame.isStudents)), describe(suspectsIn(all, frame.isOurs)))
	if suspects == "" {
		return reason
	}
	return reason + ": " + suspects
}

// StudentsLines returns where the student's goroutines in the caller's bubble are now, or "".
func StudentsLines() string {
	return describe(suspectsIn(bubbleOf(currentGoroutine()), frame.isStudents))
}

// suspectsIn returns, for each goroutine, the innermost frame that matters.
func suspectsIn(all []goroutine, matters func(frame) bool) (suspects []suspect) {
	for _, g := range all {
		at := slices.IndexFunc(g.frames, matters)
		if at < 0 || slices.ContainsFunc(g.frames, isThisPackage) {
			continue
		}
		s := suspect{frame: g.frames[at], suspicion: waits, doing: "waits (" + strings.TrimSuffix(g.state, " (durable)") + ")"}
		switch {
		case g.isRunning():
			s.suspicion, s.doing = running, "is running, perhaps in a loop that never waits"
		case g.waitsForLock():
			s.suspicion, s.doing = waitsForLock, "waits for a lock"
		case at > 0 && g.frames[at-1].isOurs():
			s.doing = "waits in " + g.frames[at-1].shortName()
		case s.isTest():
			s.suspicion = waitsInTest
		}
		if s.isStudents() && slices.ContainsFunc(g.frames[at:], frame.holdsLock) {
			s.suspicion, s.doing = holdsLock, s.doing+", while it holds the server's lock"
		}
		suspects = append(suspects, s)
	}
	return suspects
}

func isThisPackage(f frame) bool {
	return strings.HasPrefix(f.function, module+"tests/harness/hang.") && !f.isTest()
}

func describe(suspects []suspect) string {
	slices.SortFunc(suspects, func(a, b suspect) int {
		return cmp.Or(cmp.Compare(a.suspicion, b.suspicion), cmp.Compare(a.place(), b.place()), cmp.Compare(a.doing, b.doing))
	})
	suspects = slices.CompactFunc(suspects, func(a, b suspect) bool { return a.place() == b.place() && a.doing == b.doing })
	var lines []string
	for _, s := range suspects[:min(len(suspects), maxPlaces)] {
		lines = append(lines, s.place()+" "+s.doing)
		if source := s.source(); source != "" {
			lines = append(lines, "\t"+source)
		}
	}
	if more := len(suspects) - maxPlaces; more > 0 {
		lines = append(lines, fmt.Sprintf("(and %d more lines)", more))
	}
	return strings.Join(lines, "\n")
}

// source returns the text of the frame's line, if the file is there to be read.
func (f frame) source() string {
	text, _ := os.ReadFile(f.file)
	lines := strings.Split(string(text), "\n")
	number, _ := strconv.Atoi(f.line)
	if number < 1 || number > len(lines) {
		return ""
	}
	return strings.TrimSpace(lines[number-1])
}

// dumpStart matches the line after which Go, or the check for leaks, prints many stacks.
var dumpStart = regexp.MustCompile(`(?m)(panic: test timed out after \S+|panic: deadlock: [a-z ]*[a-z]|fatal error: all goroutines are asleep|SIGQUIT: quit|goleak: .*)`)

// Shorten replaces the stacks that end a test's output with their explanation.
// If reason is not "", it is given in place of Go's own.
func Shorten(output, reason string) string {
	start := dumpStart.FindStringIndex(output)
	if start == nil {
		return output
	}
	reason = cmp.Or(reason, plainly(output[start[0]:start[1]]))
	return strings.TrimSuffix(output[:start[0]], "\n") + "\n" + Explain(Prefix+reason, output[start[1]:])
}

// Prefix begins the first line of an explanation.
const Prefix = "stuck: "

func plainly(reason string) string {
	switch {
	case strings.Contains(reason, "blocked goroutines remain"), strings.HasPrefix(reason, "goleak"):
		return "a goroutine outlived the test"
	case strings.Contains(reason, "deadlock"), strings.Contains(reason, "asleep"):
		return "every goroutine waits, and nothing can wake one"
	}
	return strings.TrimPrefix(reason, "panic: ")
}

func currentGoroutine() string {
	header := make([]byte, 64)
	return strings.Fields(string(header[:runtime.Stack(header, false)]))[1]
}

// bubbleOf returns the goroutines that are in a bubble with the given one.
func bubbleOf(id string) []goroutine {
	all := everyGoroutine()
	i := slices.IndexFunc(all, func(g goroutine) bool { return g.id == id })
	if i < 0 || all[i].bubble == "" {
		return nil
	}
	bubble := all[i].bubble
	return slices.DeleteFunc(all, func(g goroutine) bool { return g.bubble != bubble })
}

func everyGoroutine() []goroutine {
	for size := 1 << 20; ; size *= 2 {
		dump := make([]byte, size)
		if n := runtime.Stack(dump, true); n < size {
			return parse(string(dump[:n]))
		}
	}
}
