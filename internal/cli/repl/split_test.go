package repl

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var goodLines = map[string][]string{
	"":                        nil,
	" \t ":                    nil,
	" put\tk  v ":             {"put", "k", "v"},
	"put n -5 #fff":           {"put", "n", "-5", "#fff"},
	`don't 5" a\n`:            {"don't", `5"`, `a\n`},
	`"" ''`:                   {"", ""},
	`"two  words" 'a "b"'`:    {"two  words", `a "b"`},
	`'a\n'`:                   {`a\n`},
	`"\n\"\\\xff\377é\u65e5"`: {"\n\"\\\xff\xffé日"},
	"\"\xff\" \xfe":           {"\xff", "\xfe"},
	"no\u00a0break 日本\u3000語": {"no\u00a0break", "日本\u3000語"},
}

var badLines = map[string]string{
	`"open`:   "never closed",
	`"open\"`: "never closed",
	`'tis`:    "never closed",
	`"a"b`:    "follows a closing quote",
	`'a''b'`:  "follows a closing quote",
	`"\q"`:    `\q does not start a valid escape`,
	`"\x1"`:   `\x does not start a valid escape`,
	`"\`:      "valid escape",
}

func TestSplit(t *testing.T) {
	for line, want := range goodLines {
		words, err := Split(line)
		require.NoError(t, err, line)
		assert.Equal(t, want, words, line)
	}
}

func TestSplitRefusesBadQuoting(t *testing.T) {
	for line, want := range badLines {
		_, err := Split(line)
		assert.ErrorContains(t, err, want, line)
	}
}

func FuzzSplit(f *testing.F) {
	for line := range goodLines {
		f.Add(line)
	}
	for line := range badLines {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, text string) {
		words, err := Split(strconv.Quote(text))
		require.NoError(t, err)
		require.Equal(t, []string{text}, words, "any bytes can be typed as one word")

		words, err = Split(text)
		if !strings.ContainsAny(text, `"'`) {
			require.NoError(t, err)
			require.Equal(t, strings.Join(Fields(text), " "), strings.Join(words, " "), "plain text is only cut")
		}
	})
}
