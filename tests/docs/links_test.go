package docs

import (
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

var (
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestLinksLeadSomewhere(t *testing.T) {
	linked := map[string]bool{"README.md": true}
	pages := readManual(t)
	anchorsIn := map[string][]string{}
	for _, p := range pages {
		anchorsIn[p.path] = anchors(p)
	}
	for _, p := range pages {
		for _, match := range link.FindAllStringSubmatch(p.prose, -1) {
			if strings.Contains(match[1], "://") {
				continue
			}
			file, anchor, hasAnchor := strings.Cut(match[1], "#")
			target := p.path
			if file != "" {
				target = path.Join(path.Dir(p.path), file)
			}
			linked[target] = linked[target] || p.path == "README.md"
			if assert.True(t, exists(target), "%s links to %s", p.path, match[1]) && hasAnchor {
				assert.Contains(t, anchorsIn[target], anchor, "%s links to %s", p.path, match[1])
			}
		}
	}
	for _, p := range pages {
		assert.True(t, linked[p.path], "README.md does not link to %s", p.path)
	}
}

func anchors(p page) (names []string) {
	for _, match := range heading.FindAllStringSubmatch(p.prose, -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return names
}
