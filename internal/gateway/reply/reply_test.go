package reply

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzParse(f *testing.F) {
	for _, v := range []Value{OK(), Null(), Bulk("a\r\nb"), Failure("no\nmore"), Array(), Array(Integer(-1), Null())} {
		encoded := string(v.AppendTo(nil, RESP3))
		parsed, err := Parse(encoded)
		require.NoError(f, err)
		require.Equal(f, encoded, string(parsed.AppendTo(nil, RESP3)))
		_, err = Parse(encoded[:len(encoded)-1])
		require.Error(f, err)
		f.Add(encoded)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if v, err := Parse(text); err == nil {
			encoded := v.AppendTo(nil, RESP3)
			again, err := Parse(string(encoded))
			require.NoError(t, err)
			require.Equal(t, encoded, again.AppendTo(nil, RESP3))
		}
	})
}
