package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRatiosArePairedByRound(t *testing.T) {
	var rounds [][2]figures
	for _, pair := range [][2]float64{{10, 10}, {40, 20}, {90, 30}} {
		rounds = append(rounds, [2]figures{{pause: pair[0]}, {pause: pair[1]}})
	}
	c := compare(pause, rounds)
	assert.Equal(t, [2]float64{40, 20}, c.Medians)
	assert.Equal(t, []float64{1, 2, 3}, []float64{c.Lowest, c.Ratio, c.Highest})
}

func TestRowsAreChosenByNameOrPattern(t *testing.T) {
	chosen := func(patterns ...string) (names []string) {
		for _, stage := range stages() {
			for _, row := range stage.rows {
				if (options{rows: patterns}).wants(row) {
					names = append(names, row.name)
				}
			}
		}
		return names
	}
	assert.Equal(t, []string{"get1", "resp"}, chosen("resp", "get1"))
	assert.Equal(t, []string{"release-group-put", "release-group-get"}, chosen("release-group-*"))
}
