package keyspace_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"

	"shardkv/internal/keyspace"
)

func FuzzParseIntegerAcceptsExactlyWhatPrints(f *testing.F) {
	for _, text := range []string{
		"0", "7", "-7", "10", "-10", "9223372036854775807", "-9223372036854775808",
		"", "-", "+", "--1", "+1", "+0", "01", "00", "-0", "-01", " 1", "1 ", "1.0", "1_0", "0x1",
		"9223372036854775808", "-9223372036854775809", "000000000000000000001",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		want, _ := strconv.ParseInt(text, 10, 64)
		got, ok := keyspace.ParseInteger(text)
		assert.Equal(t, strconv.FormatInt(want, 10) == text, ok, "%q", text)
		if ok {
			assert.Equal(t, want, got)
		}
	})
}
