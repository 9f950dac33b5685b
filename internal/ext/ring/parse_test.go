package ring

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"shardkv/internal/protocol"
)

const clean = `{"virtual_nodes": 8,
 "shards": [{"name": "b", "members": ["127.0.0.1:3", "http://localhost:1/", "127.0.0.1:2"]},
            {"name": "a", "members": ["127.0.0.1:4"]}]}
`

func load(t *testing.T, text string) (*File, error) {
	path := filepath.Join(t.TempDir(), "ring.json")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return Load(path)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for _, text := range []string{clean, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), utf16} {
		ring, err := load(t, text)
		require.NoError(t, err)
		assert.Equal(t, &File{VirtualNodes: 8, Shards: []protocol.Group{
			{Name: "a", Members: []string{"127.0.0.1:4"}},
			{Name: "b", Members: []string{"127.0.0.1:1", "127.0.0.1:2", "127.0.0.1:3"}},
		}}, ring)
	}
}

func TestMistakesAreRefusedWithTheirPlace(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{`"name": "a"`, `"name": "b"`, `:3:22: b is repeated`},
		{`"name": "a", `, ``, `:3:13: this shard has no "name"`},
		{`"name": "a"`, `"name": ""`, `:3:22: "" cannot name a shard`},
		{`"name": "a"`, `"name": 7`, `:3:22: expected a string`},
		{`"name": "a"`, `"nane": "a"`, `:3:14: unknown field "nane"`},
		{`"name": "a"`, `"name": "a", "name": "c"`, `:3:27: "name" is repeated`},
		{`127.0.0.1:4`, `127.0.0.1:1`, `:3:39: 127.0.0.1:1 is repeated`},
		{`127.0.0.1:4`, `https://127.0.0.1:4`, `:3:39: "https://127.0.0.1:4" is not a member's address`},
		{`127.0.0.1:4`, `http://127.0.0.1:4/keys`, `:3:39: "http://127.0.0.1:4/keys" is not`},
		{`127.0.0.1:4`, `http://host`, `:3:39: "http://host" is not`},
		{`127.0.0.1:4`, `127.0.0.1:0`, `:3:39: "127.0.0.1:0" is not`},
		{`["127.0.0.1:4"]`, `[]`, `:3:13: a has 0 "members"`},
		{`["127.0.0.1:4"]`, `"127.0.0.1:4"`, `:3:38: expected a list`},
		{`]}]}`, `]},]}`, `:3:55: this is not JSON`},
		{`: 8`, `: 0`, `:1:19: virtual_nodes must be`},
		{`: 8`, `: "8"`, `:1:19: virtual_nodes must be`},
		{`: 8`, `: 200000`, `:1:1: this is past the limit`},
		{clean, `{}`, `:1:1: there are no shards`},
		{clean, ``, `:1:1: this is not JSON`},
		{clean, strings.Repeat(" ", maxFileBytes+1), ` is over the limit`},
	} {
		_, err := load(t, strings.Replace(clean, c.old, c.new, 1))
		assert.ErrorContains(t, err, "ring.json"+c.want)
	}
}

func TestFingerprintCoversPlacementAlone(t *testing.T) {
	fingerprint := func(old, new string) uint64 {
		ring, err := load(t, strings.Replace(clean, old, new, 1))
		require.NoError(t, err)
		return ring.Fingerprint()
	}
	same := fingerprint("", "")
	assert.Equal(t, same, fingerprint(":4", ":5"))
	assert.NotEqual(t, same, fingerprint(": 8", ": 9"))
	assert.NotEqual(t, same, fingerprint(`"a"`, `"c"`))
}
