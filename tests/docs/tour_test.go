package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	// A step of the tour begins with a file, and goes on to name functions in it.
	tourStep     = regexp.MustCompile("(?m)^\\d+\\. `([^`]+\\.go)`:(.*(?:\n   .*)*)")
	functionName = regexp.MustCompile("`(\\w+)`")
	// beyondTheCore is what a reader of the tour's files must not have to know of.
	beyondTheCore = regexp.MustCompile(`(?i)raft|http|redis|balancer|tls|metrics|\bring\b|\bevict`)
)

func TestEachStepOfTheTourIsInTheFileThatItNames(t *testing.T) {
	steps := tourStep.FindAllStringSubmatch(readPage(t, "docs/learn/tour.md").prose, -1)
	require.NotEmpty(t, steps)
	for _, step := range steps {
		file, text := step[1], step[2]
		source, err := os.ReadFile(filepath.Join(root, file))
		require.NoError(t, err)
		functions := functionName.FindAllStringSubmatch(text, -1)
		assert.NotEmpty(t, functions, "the step in %s names no function", file)
		for _, function := range functions {
			declaration := regexp.MustCompile(`(?m)^func (\(.*?\) )?` + function[1] + `\(`)
			assert.True(t, declaration.Match(source), "%s has no function %s", file, function[1])
		}
		// The text of a message is what users see, and may name any feature.
		code := regexp.MustCompile(`"[^"\n]*"`).ReplaceAll(source, nil)
		assert.Empty(t, string(beyondTheCore.Find(code)), file)
	}
}
