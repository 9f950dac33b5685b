package router

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type page struct {
	Entries []struct{ Key, Value string }
	Next    string `json:"next_cursor"`
}

func (c caller) page(query string) (p page) {
	c.t.Helper()
	require.NoError(c.t, json.Unmarshal([]byte(c.expect(200, "GET", "/v1/keys?"+query, "").body), &p))
	return p
}

func TestScanSelectsAndEncodes(t *testing.T) {
	f := start(t, 0)
	require.NoError(t, f.cluster.Client.MultiPut(t.Context(),
		[]string{"Apple", "ant", "b c", "z\xff"}, []string{"<red>\n", "", "\xfe", "last"}))
	for query, entries := range map[string]string{
		"prefix=&from=&to=&cursor=&limit=": `{"key":"ant","value":""}, {"key":"Apple","value":"<red>\n"}, {"key":"b c","value_base64":"/g=="}, {"key_base64":"ev8=","value":"last"}`,
		"prefix=A&keys_only":               `{"key":"Apple"}`,
		"prefix=z%FF&keys_only=true":       `{"key_base64":"ev8="}`,
		"from=ap&to=z&keys_only=1":         `{"key":"Apple"}, {"key":"b c"}`,
		"prefix=none":                      ``,
	} {
		assert.JSONEq(t, `{"entries":[`+entries+`],"next_cursor":""}`, f.expect(200, "GET", "/v1/keys?"+query, "").body, query)
	}
	for _, query := range []string{
		"limit=0", "limit=-1", "limit=x", "limit=100001", "cursor=!", "from=z&to=a", "prefx=a", "prefix=a&prefix=b",
		"prefix=%zz", "prefix=a;b", "keys_only=maybe", "prefix=" + strings.Repeat("a", 4097),
	} {
		f.expect(400, "GET", "/v1/keys?"+query, "")
	}
	assert.Equal(t, "GET, HEAD", f.expect(405, "DELETE", "/v1/keys", "").header.Get("Allow"))
}

func TestScanPagesOutliveMoves(t *testing.T) {
	f := start(t, 0)
	servers := []string{f.cluster.AddServer().Addr(), f.server.Addr()}
	var keys, seen []string
	for i := range 26 * 4 {
		keys = append(keys, fmt.Sprintf("%c%d", 'a'+i/4, i%4))
	}
	require.NoError(t, f.cluster.Client.MultiPut(t.Context(), keys, keys))
	for i, cursor := 0, ""; i == 0 || cursor != ""; i++ {
		f.cluster.Move(servers[i%2], "[C, W]")
		p := f.page("limit=15&cursor=" + cursor)
		require.LessOrEqual(t, len(p.Entries), 15)
		for _, entry := range p.Entries {
			seen = append(seen, entry.Value)
		}
		cursor = p.Next
		f.cluster.Wait()
	}
	assert.Equal(t, keys, seen)
}

func TestScanSendsALargeValueWhole(t *testing.T) {
	f := start(t, 0)
	large := strings.Repeat("line\n", 1<<18)
	require.NoError(t, f.cluster.Client.MultiPut(t.Context(), []string{"a", "b"}, []string{large, "small"}))
	first := f.page("")
	require.Len(t, first.Entries, 1, "a page ends at 1 MiB")
	assert.True(t, first.Entries[0].Value == large)
	assert.Equal(t, "small", f.page("cursor=" + first.Next).Entries[0].Value)
}
