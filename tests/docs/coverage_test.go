package docs

import (
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

// commandsNotRun are passed over wherever they stand. Their flags, targets and tests are still looked up.
var commandsNotRun = []struct{ pattern, reason string }{
	{`^(make check|go test) ?`, "it is the test suite, or a longer run of a part of it"},
	{`^make (soak|fuzz|bench|proof)\b`, "it takes minutes"},
	{`^make (lab|replay)\b`, "tools/replay and tests/integration/browser test what it does"},
	{`^(export SHARDKV_PEERS|ln -s ~/kvrocks)`, "it goes with make bench"},
	{`^make stencil `, "make stencil-check builds and grades the stencils"},
	{`^(apt-get|micromamba|go mod tidy)\b`, "it downloads packages"},
}

// blocksNotRun are the other blocks that no story follows.
var blocksNotRun = []struct{ page, phrase, reason string }{
	{"docs/operate/clusters.md", "systemctl", "it needs root and systemd; tests/e2e/secure runs the units' commands"},
	{"docs/learn/course.md", "autograder.zip", "it needs a stencil"},
	{"docs/learn/lab.md", "returned 4", "tests/integration/browser expects these words"},
	{"docs/learn/concepts.md", "holder of", "a diagram"},
	{"docs/learn/handoff.md", "Begin", "a diagram"},
}

func reasonNotToRun(c command) string {
	for _, listed := range commandsNotRun {
		if regexp.MustCompile(listed.pattern).MatchString(c.line) {
			return listed.reason
		}
	}
	return ""
}

func TestEveryBlockIsRunOrListed(t *testing.T) {
	known := []block{goModBlock(t)}
	for _, listed := range blocksNotRun {
		known = append(known, readPage(t, listed.page).block(t, listed.phrase))
	}
	for _, s := range stories {
		p := readPage(t, s.page)
		for _, st := range s.steps {
			if st.phrase != "" {
				known = append(known, p.block(t, st.phrase))
			}
		}
	}
	runnable := func(c command) bool { return reasonNotToRun(c) == "" }
	for _, p := range readManual(t) {
		for _, b := range p.blocks {
			if b.language != "go" && !slices.Contains(known, b) && slices.ContainsFunc(b.commands(), runnable) {
				t.Errorf("nothing tests this block of %s; add it to stories, or to blocksNotRun:\n%s", p.path, b.text)
			}
		}
	}
}

func TestShownOutputIsComparedStrictly(t *testing.T) {
	printed := []string{"a 1", "10:00:00.000 moved", "b 2"}
	for shown, want := range map[string]bool{
		"a 1\nb 2":                      true,
		"a 1\nb 2\n09:39:25.431 moved":  true,
		"a 1\nb ...":                    true,
		"b 2\n...":                      true,
		"a 1":                           false,
		"b 2\na 1":                      false,
		"a 1\nb 3":                      false,
		"c 3\n...":                      false,
		"a 1\nb 2\n09:39:25.431 copied": false,
	} {
		assert.Equal(t, want, shows(lines(shown), printed, ""), shown)
	}
	assert.True(t, shows([]string{"a 7", "b 8"}, printed, `\d`))
}
