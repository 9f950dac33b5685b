package docs

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A step is one thing that a reader of a page does.
type step struct {
	phrase string // picks the block that the step tests, if it tests one
	varies string // a pattern for what differs from run to run in the block's output
	do     func(s *shell, b block, varies string)
}

func (st step) varying(pattern string) step {
	st.varies = pattern
	return st
}

// run types a block's commands, and compares whatever output it shows.
func run(phrase string) step {
	return step{phrase: phrase, do: (*shell).run}
}

// given types commands that the page leaves to its prose.
func given(script ...string) step {
	return step{do: func(s *shell, _ block, varies string) {
		s.run(block{text: strings.Join(script, "\n")}, varies)
	}}
}

// save writes a block to a file.
func save(phrase, file string) step {
	return step{phrase: phrase, do: func(s *shell, b block, _ string) { s.save(file, s.ports.applyToCode(s.t, b.text)) }}
}

// sample repeats a command until a block's lines are among those that it prints.
func sample(phrase, line string) step {
	return step{phrase: phrase, do: func(s *shell, b block, varies string) {
		shown := append(lines(s.ports.apply(b.text)), ellipsis)
		deadline, before := time.Now().Add(waitTimeout), len(s.outputs)
		for ; ; time.Sleep(10 * checkInterval) {
			s.outputs = s.outputs[:before] // A failure shows only the last try.
			printed, _ := s.enter(command{line: line})
			if shows(shown, lines(printed.String()), varies) {
				return
			}
			require.True(s.t, time.Now().Before(deadline), "%s never printed:\n%s", line, b.text)
		}
	}}
}

func (s *shell) run(b block, varies string) {
	for _, c := range b.commands() {
		if reasonNotToRun(c) != "" {
			continue
		}
		printed, succeeded := s.enter(c)
		shown := lines(s.ports.apply(strings.Join(c.shown, "\n")))
		shown = slices.DeleteFunc(shown, onlyOnATerminal.MatchString)
		showsError := len(shown) > 0 && strings.HasPrefix(shown[len(shown)-1], "error: ")
		require.Equal(s.t, !showsError, succeeded, "the exit status of: %s", c.line)
		if len(shown) > 0 {
			require.EventuallyWithT(s.t, func(t *assert.CollectT) {
				assert.True(t, shows(shown, lines(printed.String()), varies))
			}, waitTimeout, checkInterval, "%s did not print:\n%s", c.line, strings.Join(shown, "\n"))
		}
	}
}

// In shown output an ellipsis stands for the rest of a line or, alone, for other lines.
const ellipsis = "..."

var (
	logTime         = regexp.MustCompile(`^\d\d:\d\d:\d\d\.\d{3} `)
	onlyOnATerminal = regexp.MustCompile(`^Try: `)
)

// shows reports whether the shown lines are a true account of the printed ones.
// Log lines may be left out and come in any order, as may all beside an ellipsis.
func shows(shown, printed []string, varies string) bool {
	varying := regexp.MustCompile(varies)
	steady := func(line string) string { return varying.ReplaceAllString(logTime.ReplaceAllString(line, ""), "") }
	same := func(shown, printed string) bool {
		if start, cut := strings.CutSuffix(steady(shown), ellipsis); cut {
			return strings.HasPrefix(steady(printed), start)
		}
		return steady(shown) == steady(printed)
	}
	for _, line := range shown {
		if line != ellipsis && !slices.ContainsFunc(printed, func(other string) bool { return same(line, other) }) {
			return false
		}
	}
	withoutLog := func(all []string) []string { return slices.DeleteFunc(slices.Clone(all), logTime.MatchString) }
	return slices.Contains(shown, ellipsis) || slices.EqualFunc(withoutLog(shown), withoutLog(printed), same)
}
