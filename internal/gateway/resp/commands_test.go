package resp

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheManualListsTheTable(t *testing.T) {
	list := "| about | commands |\n|---|---|\n"
	for _, g := range commandGroups() {
		var names []string
		for _, c := range g.commands {
			names = append(names, "`"+strings.ToUpper(c.name)+"`")
		}
		list += fmt.Sprintf("| %s | %s |\n", g.about, strings.Join(names, ", "))
	}
	manual, err := os.ReadFile("../../../docs/reference/redis.md")
	require.NoError(t, err)
	assert.True(t, strings.Contains(string(manual), list+"\n"), "the manual's list should be:\n%s", list)
}
