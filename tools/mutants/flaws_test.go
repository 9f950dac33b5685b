package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEveryFlawStillApplies(t *testing.T) {
	for _, f := range allMutants() {
		_, err := f.apply("../..")
		assert.NoError(t, err, f.name)
	}
}

func TestFlawThatNoLongerAppliesIsAnError(t *testing.T) {
	_, err := flaw{file: "go.mod", correct: "not in the file"}.apply("../..")
	assert.ErrorContains(t, err, "no longer applies")
}
