package bulk

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestExportAndImportKeepDeadlines(t *testing.T) {
	from, to := start(t), start(t)
	require.NoError(t, from.Client.PutFor(t.Context(), "apple", "red", time.Hour))
	require.NoError(t, from.Client.Put(t.Context(), "pear", "green"))
	item, err := from.Client.GetItem(t.Context(), "apple")
	require.NoError(t, err)

	file := from.exported()
	assert.Equal(t, `{"key": "apple", "value": "red", "shardkv_expires": "`+item.Expires.UTC().Format(time.RFC3339Nano)+`"}
{"key": "pear", "value": "green"}
`, file)
	to.importing(strings.NewReader(file)).exits(0)
	assert.Equal(t, file, to.exported())
}

func TestTheLastRowOfAKeyDecidesItsDeadline(t *testing.T) {
	f := start(t)
	f.importing(strings.NewReader(`{"key": "a", "value": "1", "shardkv_expires": "2001-01-01T00:00:00Z"}
{"key": "a", "value": "2"}
{"key": "b", "value": "1"}
{"key": "b", "value": "2", "shardkv_expires": "2001-01-01T00:00:00Z"}
{"key": "c", "value": "3", "expires": "2001-01-01T00:00:00Z"}
`)).exits(0)
	assert.Equal(t, "{\"key\": \"a\", \"value\": \"2\"}\n{\"key\": \"c\", \"value\": \"3\"}\n", f.exported())

	for _, bad := range []string{`"tomorrow"`, `30`, `null`, `"9999-01-01T00:00:00Z"`} {
		r := f.importing(strings.NewReader(`{"key": "d", "value": "4", "shardkv_expires": ` + bad + "}\n")).exits(1)
		assert.Contains(t, r.stderr.String(), "line 1: shardkv_expires is "+bad)
	}
}
