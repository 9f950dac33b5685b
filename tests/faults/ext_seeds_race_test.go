//go:build race

package faults

import "testing"

// The race detector makes a seed ten times as slow, so it gets fewer of them.
func TestRandomFaultsForRaces(t *testing.T) { runSeeds(t, 15) }
