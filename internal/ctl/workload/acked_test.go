package workload

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	header = `{"format":"shardkv-acked","version":1}` + "\n"
	apple  = `{"key":"apple","value":"red"}` + "\n"
	pear   = `{"key":"pear","value":""}` + "\n"
)

func fileWith(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "acked")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func writesIn(t *testing.T, path string) (writes []Write) {
	acked, err := ReadAcked(path)
	require.NoError(t, err)
	for _, entry := range acked.Entries {
		writes = append(writes, entry.Write)
	}
	return writes
}

func TestEveryFormOfAFileIsReadAndContinued(t *testing.T) {
	plain := header + apple + pear
	for name, text := range map[string]string{
		"plain":            plain,
		"BOM and CRLF":     "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"blank lines":      "\n" + strings.ReplaceAll(plain, "\n", "\n \n"),
		"no final newline": strings.TrimSpace(plain),
		"two files joined": header + apple + "\ufeff" + header + pear,
		"a repeated key":   header + `{"key":"apple","value":"green"}` + "\n" + pear + apple,
	} {
		t.Run(name, func(t *testing.T) { assertReadAndContinued(t, text) })
	}
}

func TestALineCutShortAnywhereIsLeftOut(t *testing.T) {
	const last = `{"key":"é","value":"\u003c"}`
	for length := range len(last) {
		assertReadAndContinued(t, header+apple+pear+last[:length])
	}
}

func assertReadAndContinued(t *testing.T, text string) {
	path, want := fileWith(t, text), []Write{{"apple", "red"}, {"pear", ""}}
	assert.Equal(t, want, writesIn(t, path))

	recorder, err := OpenRecorder(path)
	require.NoError(t, err)
	defer recorder.Close()
	require.NoError(t, recorder.Record(Write{"plum", "blue"}))
	assert.Equal(t, append(want, Write{"plum", "blue"}), writesIn(t, path), "a line must be there before Close")
}

func TestABadFileIsExplainedAndLeftAlone(t *testing.T) {
	for text, want := range map[string]string{
		"shopping list":                              "line 1: this is not the header",
		`{"unfinished":`:                             "line 1: this is not the header",
		apple:                                        "line 1: this is not the header",
		strings.Replace(header, "1", "2", 1):         "line 1: this kvctl reads version 1 of the format, not 2",
		header + apple + `{"key":"cut` + "\n":        "line 3: expected",
		header + `{"key":"no value"}`:                "line 2: expected",
		header + `{"key":"n","value":5}`:             "line 2: expected",
		header + `{"key":"","value":""}`:             "line 2: a key has 1 to 4096 bytes",
		header + "{\"key\":\"\xe9\",\"value\":\"\"}": "line 2: this is not UTF-8",
		strings.Replace(header, "1", `"1"`, 1):       "line 1: the header has no version number",
		"\xff\xfe{\x00":                              "is UTF-16",
	} {
		path := fileWith(t, text)
		_, err := ReadAcked(path)
		assert.ErrorContains(t, err, want)
		_, err = OpenRecorder(path)
		assert.ErrorContains(t, err, want)
		after, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, text, string(after))
	}
}

func TestAnEmptyFileVerifiesNothing(t *testing.T) {
	_, err := ReadAcked(fileWith(t, ""))
	assert.ErrorContains(t, err, "is empty")
}
