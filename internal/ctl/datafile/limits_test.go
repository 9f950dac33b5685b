//go:build !race

package datafile

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/common"
)

// endless repeats its text for ever.
type endless string

func (e endless) Read(p []byte) (int, error) {
	return copy(p, strings.Repeat(string(e), len(p)/len(e))), nil
}

func TestTheLargestValueIsRead(t *testing.T) {
	key, value := strings.Repeat("k", common.MaxKeyBytes), strings.Repeat("v", common.MaxValueBytes)
	pairs, _, err := read(strings.NewReader(new(Encoder).Line(key, value)), Options{})
	require.NoError(t, err)
	assert.True(t, pairs[0] == key && pairs[1] == value)

	// Reading one in which every byte is escaped takes seconds.
	perByte := len(new(Encoder).Line("k", "\x01")) - len(new(Encoder).Line("k", ""))
	assert.Less(t, len(new(Encoder).Line("", ""))+perByte*(len(key)+len(value)), maxRowBytes)
}

func TestInputPastALimitIsRefused(t *testing.T) {
	for want, rest := range map[string]io.Reader{
		"line 2: the value has 16777217 bytes":            strings.NewReader(strings.Repeat("v", common.MaxValueBytes+1)),
		"line 2: it is over the limit of 100 MiB":         endless("v"),
		"line 2: a quoted field runs past the limit":      io.MultiReader(strings.NewReader(`"`), endless(strings.Repeat("v", 99)+"\n")),
		"line 2: the row is over the limit of 65536 colu": strings.NewReader(strings.Repeat("v,", maxColumns)),
	} {
		_, _, err := read(io.MultiReader(strings.NewReader("key,value\na,"), rest), Options{})
		assert.ErrorContains(t, err, want)
	}
}
