package bulk

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/tests/harness/cluster"
)

func TestImportSaysWhatItTookAndExportPrintsIt(t *testing.T) {
	f := start(t)
	r := f.importing(strings.NewReader("Fruit\r\n\r\nKey;Value\r\nplum;1\r\napple;\"a\r\nb\"\r\nplum;2\r\nplum;caf\xe9\r\n")).exits(0)
	assert.Equal(t, "4 rows imported: 2 keys, 1 repeated (the last row won, replacing 2)\n", r.stdout.String())
	assert.Equal(t, `columns are separated by ";"; line 3 is the header: "key", "value"; what is above it is skipped
the key is column "key", and the value is column "value"
line 8 is not UTF-8, so the file is read as Windows-1252; if it is something else, give --encoding
`, r.stderr.String())

	const apple, plum = `{"key": "apple", "value": "a\r\nb"}` + "\n", `{"key": "plum", "value": "café"}` + "\n"
	assert.Equal(t, apple+plum, f.exported())
	assert.Equal(t, plum, f.exported("--prefix", "pl"))
	assert.Empty(t, f.exported("--prefix", "PL"))
}

func TestAnyBytesSurviveExportAndImport(t *testing.T) {
	from, to := start(t), start(t)
	keys, values := []string{"a\xff", "b", "c\n\x00"}, []string{"text", "\xfe\x00", strings.Repeat("large\n", 1<<18)}
	require.NoError(t, from.Client.MultiPut(t.Context(), keys, values))
	exported := from.exported()
	assert.True(t, strings.HasPrefix(exported, `{"key_base64": "Yf8=", "value": "text"}`+"\n"+`{"key": "b", "value_base64": "/gA="}`+"\n"))

	to.importing(strings.NewReader(exported)).exits(0)
	got, err := to.Client.MultiGet(t.Context(), keys)
	require.NoError(t, err)
	assert.True(t, assert.ObjectsAreEqual(values, got))
}

func TestTheLastRowWinsAcrossBatches(t *testing.T) {
	f := start(t)
	var rows strings.Builder
	for i := range 10_000 {
		fmt.Fprintf(&rows, "%c,%d\n", "az"[i%2], i)
	}
	r := f.importing(strings.NewReader(rows.String()), "--no-header").exits(0)
	assert.Equal(t, "10000 rows imported: 2 keys, 2 repeated (the last row won, replacing 9998)\n", r.stdout.String())
	assert.Equal(t, `{"key": "a", "value": "9998"}`+"\n"+`{"key": "z", "value": "9999"}`+"\n", f.exported())
}

func TestABadRowStopsTheImportAfterTheRowsAboveIt(t *testing.T) {
	f := start(t)
	r := f.importing(strings.NewReader("key,value\na,1\nb,2\n,3\nd,4\n")).exits(1)
	assert.Regexp(t, `\nerror: stdin, line 4: the key is empty; .* \(2 rows written, up to line 3; it is safe to run the import again\)\n$`, r.stderr.String())
	assert.Equal(t, `{"key": "a", "value": "1"}`+"\n"+`{"key": "b", "value": "2"}`+"\n", f.exported())

	r = f.importing(strings.NewReader("key,value\na,1\nb,2\nc,3\nd,4\n")).exits(0)
	assert.Equal(t, "4 rows imported: 4 keys, 0 repeated\n", r.stdout.String())
}

func TestImportNamesAKeyWithNoOwner(t *testing.T) {
	f := &fixture{Cluster: cluster.Start(t), t: t}
	r := f.importing(strings.NewReader("key,value\nwindmill,1\n")).exits(1)
	assert.Regexp(t, `error: stdin, line 2: no server owns "windmill".* \(nothing was written\)\n$`, r.stderr.String())
}

func TestInterruptSaysWhatWasWritten(t *testing.T) {
	f := start(t)
	r := f.importing(nil)
	input, err := r.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, r.Start())
	_, err = io.WriteString(input, `{"key": "a", "value": "1"}`+"\n")
	require.NoError(t, err)
	cluster.Await(t, "the row, though the input is still open", func() bool {
		_, err := f.Client.Get(t.Context(), "a")
		return err == nil
	})
	require.NoError(t, r.Process.Signal(os.Interrupt))
	assert.Contains(t, r.exits(1).stderr.String(), "error: interrupted (1 row written, up to line 1; it is safe to run the import again)\n")
}

func TestExportSaysWhenItsOutputIsIncomplete(t *testing.T) {
	f := start(t)
	require.NoError(t, f.Client.Put(t.Context(), "a", "1"))
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	defer writer.Close()
	reader.Close()
	r := f.kvctl("export")
	r.Stdout = writer
	assert.Regexp(t, `^error: the output is incomplete: .*broken pipe.*\n$`, r.exits(1).stderr.String())

	f.Controller.Close()
	assert.Regexp(t, `^error: the output is incomplete: the controller .* is unavailable`, f.kvctl("export").exits(1).stderr.String())
}

func TestWrongUsage(t *testing.T) {
	f := &fixture{Cluster: cluster.Start(t), t: t}
	for want, args := range map[string][]string{
		"FILE is missing":                     {},
		"give one of --controller and --ring": {"--ring", "ring.json", "-"},
		"choose one of [csv tsv jsonl json]":  {"--format", "xml", "-"},
		"one punctuation mark":                {"--delimiter", "ab", "-"},
		"does not go with --no-header":        {"--no-header", "--header-line", "2", "-"},
	} {
		assert.Contains(t, f.kvctl("import", args...).exits(2).stderr.String(), want)
	}
}
