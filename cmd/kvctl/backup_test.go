package main

import (
	"bytes"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"shardkv/internal/cli/console"
)

func TestProgressWithoutATerminalIsALineNowAndThen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var stderr bytes.Buffer
		progress := noteKeys(console.New(io.Discard, &stderr))
		progress("checking", 1, 0)
		time.Sleep(noteInterval)
		progress("checking", 2, 0)
		progress("writing", 1, 3)
		time.Sleep(noteInterval)
		progress("writing", 2, 3)
		assert.Equal(t, "checking keys: 2\nwriting keys: 2 of 3\n", stderr.String())
	})
}
