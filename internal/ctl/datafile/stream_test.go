package datafile

import (
	"bufio"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestStreamWritesWhatLineReturns(t *testing.T) {
	var e Encoder
	for _, unit := range []string{"", "a", "\x00\"<", "a日本😀", "\xffa"} {
		var streamed strings.Builder
		w, text := bufio.NewWriter(&streamed), strings.Repeat(unit, streamPiece+1)
		e.Stream(w, unit, &text)
		require.NoError(t, w.Flush())
		assert.True(t, e.Line(unit, text) == streamed.String(), "%q", unit)
	}
}
