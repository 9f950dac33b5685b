package api

import (
	"go/types"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"golang.org/x/exp/apidiff"
)

func TestTheAPIIsCompatibleWithTheRelease(t *testing.T) {
	release, current := compile(t, releaseModule(t)), compile(t, currentModule(t))
	for _, path := range releasedPackages {
		assert.Empty(t, breakingChanges(load(t, release, path), load(t, current, path)), path)
	}
}

// internalTypeMoved matches the one kind of change that apidiff calls
// incompatible and that is allowed. A user could never name the types of these
// two fields, so they may move inside internal/.
var internalTypeMoved = regexp.MustCompile(`^Options\.(Log|Around): changed from shardkv/internal/\S+ to shardkv/internal/\S+$`)

// breakingChanges lists the changes that could stop a user's program compiling.
func breakingChanges(released, current *types.Package) []string {
	var breaking []string
	for _, change := range apidiff.Changes(released, current).Changes {
		if !change.Compatible && !internalTypeMoved.MatchString(change.Message) {
			breaking = append(breaking, change.Message)
		}
	}
	return breaking
}

func TestTheDiffFindsBreakingChanges(t *testing.T) {
	for _, test := range []struct{ released, current, want string }{
		{"func Dial() {}", "func Open() {}", "Dial: removed"},
		{"func Dial(int) {}", "func Dial(string) {}", "Dial: changed from func(int) to func(string)"},
		{"const Max = 1", "const Max = 2", "Max: value changed from 1 to 2"},
		{"type Body interface{ Size() }", "type Body interface{ Size(); Reset() }", "Body.Reset: added"},
		{"type Item struct{ A int }", "type Item struct{ A int; B []int }", "Item: old is comparable, new is not"},
		{"type Options struct{ Log func() }", "type Options struct{}", "Options.Log: removed"},
		{"type Options struct{ Log func() }", "type Options struct{ Log int }", "Options.Log: changed from func() to int"},
	} {
		released, current := checkSource(t, "package p;"+test.released), checkSource(t, "package p;"+test.current)
		assert.Equal(t, []string{test.want}, breakingChanges(released, current))
	}
}

func TestTheDiffAllowsAdditions(t *testing.T) {
	released := checkSource(t, "package p; type Item struct{ A int }")
	current := checkSource(t, "package p; type Item struct{ A, B int }; func Open() {}")
	assert.Empty(t, breakingChanges(released, current))
}
