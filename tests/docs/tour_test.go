package docs

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	goFile = regexp.MustCompile("`([^`]+\\.go)`")
	// beyondTheCore is what a reader of the core must not have to know of.
	beyondTheCore = regexp.MustCompile(`(?i)raft|http|redis|balancer|mtls|metrics|disk`)
)

// tourSources returns the text of the files that the tour lists under these steps.
func tourSources(t *testing.T, steps string) map[string]string {
	sources, dir := map[string]string{}, ""
	for _, row := range regexp.MustCompile(`(?m)^\| `+steps+` \|.*`).FindAllString(readPage(t, "docs/learn/tour.md").prose, -1) {
		for _, match := range goFile.FindAllStringSubmatch(row, -1) {
			if strings.Contains(match[1], "/") {
				dir = path.Dir(match[1])
			}
			name := path.Join(dir, path.Base(match[1]))
			text, err := os.ReadFile(filepath.Join(root, name))
			require.NoError(t, err)
			sources[name] = string(text)
		}
	}
	return sources
}

func TestTheCoreIsAsShortAsTheTourSays(t *testing.T) {
	prose := strings.Join(strings.Fields(readPage(t, "docs/learn/tour.md").prose), " ")
	for steps, claim := range map[string]struct {
		words string
		lines int
	}{"[1-9]": {"about 2,600 lines", 2600}, "10": {"about 1,550 more", 1550}} {
		count := 0
		for _, text := range tourSources(t, steps) {
			count += strings.Count(text, "\n")
		}
		assert.Contains(t, prose, claim.words)
		assert.InEpsilon(t, claim.lines, count, 0.05, "steps %s", steps)
	}
}

func TestTheCoreNamesNothingBeyondIt(t *testing.T) {
	sources := tourSources(t, "[1-9]")
	require.NotEmpty(t, sources)
	for name, text := range sources {
		assert.Empty(t, beyondTheCore.FindString(text), name)
	}
}
