package router

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/common"
	"shardkv/tests/harness/cluster"
)

// startWithTwoServers puts apple and pear on different servers.
func startWithTwoServers(t *testing.T) *fixture {
	f := start(t, 0)
	f.cluster.Move(f.cluster.AddServer().Addr(), "[N, Z]")
	f.cluster.Wait()
	return f
}

func (c caller) transact(status int, content string) reply {
	c.t.Helper()
	return c.expect(status, "POST", "/v1/transactions", content, "Content-Type: application/json; charset=utf-8")
}

func TestATransactionReadsBeforeItWrites(t *testing.T) {
	f := startWithTwoServers(t)
	tag := f.expect(201, "PUT", "/v1/keys/apple", "red").tag()
	f.expect(201, "PUT", "/v1/keys/plum", "blue")
	r := f.transact(200, fmt.Sprintf("{\r\n"+`
		"conditions": [{"key": "apple", "etag": %q}, {"key": "pear", "exists": false}, {"key": "plum", "value": "blue"}],
		"reads": [{"key": "apple"}, {"key": "pear"}],
		"writes": [{"key": "apple", "delete": true}, {"key": "pear", "value_base64": "/wA=", "lifetime": "1h"}, {"key": "]}\",", "value": ""}]
	}`, tag))
	assert.JSONEq(t, fmt.Sprintf(`{"reads": [{"key": "apple", "exists": true, "value": "red", "etag": %q}, {"key": "pear", "exists": false}]}`, tag), r.body)
	f.expect(404, "GET", "/v1/keys/apple", "")
	assert.Empty(t, f.expect(200, "GET", "/v1/keys/%5D%7D%22,", "").header.Values("Shardkv-Expires"))

	item, err := f.cluster.Client.GetItem(t.Context(), "pear")
	require.NoError(t, err)
	require.False(t, item.Expires.IsZero())
	deadline := item.Expires.UTC().Format(time.RFC3339Nano)
	assert.Equal(t, deadline, f.expect(200, "GET", "/v1/keys/pear", "").header.Get("Shardkv-Expires"))
	head := f.expect(200, "HEAD", "/v1/keys/pear", "")
	assert.Equal(t, deadline, head.header.Get("Shardkv-Expires"))
	assert.JSONEq(t, fmt.Sprintf(`{"reads": [{"key": "pear", "exists": true, "value_base64": "/wA=", "etag": %q, "expires": %q}]}`, head.tag(), deadline),
		f.transact(200, `{"reads": [{"key_base64": "cGVhcg=="}], "writes": [ ]}`).body)
	assert.JSONEq(t, `{"reads": []}`, f.transact(200, `{}`).body)
}

func TestARefusedTransactionWritesNothing(t *testing.T) {
	f := startWithTwoServers(t)
	f.expect(201, "PUT", "/v1/keys/apple", "red")
	const write = `{"key": "pear", "value": "x"}`
	for _, condition := range []string{
		`"apple", "exists": false`, `"kiwi", "exists": true`, `"apple", "value": "green"`, `"kiwi", "value": ""`, `"apple", "etag": "0000000000000001"`,
	} {
		f.transact(412, `{"conditions": [{"key": `+condition+`}], "writes": [`+write+`]}`)
	}
	for rest, want := range map[string]string{
		`], "condition": []}`:                                        `no member is called "condition"`,
		`], "Reads": []}`:                                            `no member is called "Reads"`,
		`], "writes": []}`:                                           "writes is given twice",
		`], "conditions": null}`:                                     "must be an array",
		`], "conditions": [{"key": "apple"}]}`:                       "exactly one of",
		`], "conditions": [{"key": "apple", "exists": "no"}]}`:       "true or false",
		`], "conditions": [{"key": "apple", "etag": "*"}]}`:          "not an ETag",
		`], "reads": ["apple"]}`:                                     `reads[0]: "apple" is not an object`,
		`]} {}`:                                                      "not valid JSON",
		`, ` + write + `]}`:                                          "twice",
		`, {"key": "a"}]}`:                                           "writes[1]: value must be given",
		`, {"key": "a", "value": 1}]}`:                               "as a string",
		`, {"key": "", "value": "1"}]}`:                              "a key of 0 bytes",
		`, {"key": "a", "value": "\ud800"}]}`:                        "surrogate",
		`, {"key": "a", "value": "` + "\xff" + `"}]}`:                "not UTF-8",
		`, {"key": "a", "value_base64": "?"}]}`:                      "not base64",
		`, {"key": "a", "value": "", "value_base64": ""}]}`:          "not both",
		`, {"key": "a", "delete": false}]}`:                          "to delete",
		`, {"key": "a", "value": "", "lifetime": 30}]}`:              "not a lifetime",
		`, {"key": "a", "value": "", "lifetime": "7d"}]}`:            "in ms, s, m or h",
		`, {"key": "a", "value": "", "lifetime": "0s"}]}`:            "not a lifetime",
		`, {"key": "a", "value": "", "lifetime": "1000000h"}]}`:      "100 years",
		strings.Repeat(`, `+write, common.MaxTransactionKeys) + `]}`: "over the limit",
	} {
		assert.Contains(t, f.transact(400, `{"writes": [`+write+rest).problem(t).Detail, want)
	}
	f.transact(400, "")
	f.expect(415, "POST", "/v1/transactions", `{"writes": [`+write+`]}`, "Content-Type: text/plain")
	f.expect(405, "GET", "/v1/transactions", "")
	f.expect(404, "GET", "/v1/keys/pear", "")
}

func TestAFailedConditionIsNamed(t *testing.T) {
	r := start(t, 0).transact(412, `{"conditions": [{"key": "apple", "exists": false}, {"key": "apple", "value": "red"}]}`)
	assert.Contains(t, r.problem(t).Detail, `conditions[1] does not hold for "apple"`)
}

func TestATransactionMayStartWithAByteOrderMark(t *testing.T) {
	f := start(t, 0)
	f.transact(200, "\ufeff"+`{"writes": [{"key": "apple", "value": "red"}]}`)
	assert.Equal(t, "red", f.expect(200, "GET", "/v1/keys/apple", "").body)
}

func TestAPutThatAsksForALifetimeIsRefused(t *testing.T) {
	f := start(t, 0)
	for _, query := range []string{"lifetime=30s", "ttl=30", "a=b&expires=2030-01-31T12:00:00Z"} {
		assert.Contains(t, f.expect(400, "PUT", "/v1/keys/apple?"+query, "red").problem(t).Detail, "/v1/transactions")
	}
	f.expect(400, "PUT", "/v1/keys/apple", "red", "Shardkv-Expires: 2030-01-31T12:00:00Z")
	f.expect(201, "PUT", "/v1/keys/apple?no=part", "red")
}

func TestALargeTransaction(t *testing.T) {
	f := startWithTwoServers(t)
	value := strings.Repeat("x", 9<<20)
	f.transact(200, `{"writes": [{"key": "apple", "value": "`+value+`"}, {"key": "pear", "value": "`+value+`"}]}`)
	var got struct{ Reads []struct{ Value string } }
	require.NoError(t, json.Unmarshal([]byte(f.transact(200, `{"reads": [{"key": "apple"}, {"key": "pear"}]}`).body), &got))
	assert.True(t, got.Reads[0].Value == value && got.Reads[1].Value == value)

	tooLarge := f.open("POST /v1/transactions HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: 50331649\r\n\r\n")
	assert.Equal(t, 413, tooLarge.StatusCode)
}

// open sends a request, and returns a response whose content is still to be read.
func (c caller) open(request string) *http.Response {
	conn, err := net.Dial("tcp", c.addr)
	require.NoError(c.t, err)
	c.t.Cleanup(func() { conn.Close() })
	require.NoError(c.t, conn.SetDeadline(time.Now().Add(cluster.Timeout)))
	_, err = io.WriteString(conn, request)
	require.NoError(c.t, err)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(c.t, err)
	return response
}

func (c caller) follow(query string) *http.Response {
	return c.open("GET /v1/changes?" + query + " HTTP/1.1\r\nHost: localhost\r\n\r\n")
}

func TestChangesAreServerSentEvents(t *testing.T) {
	f := startWithTwoServers(t)
	f.expect(201, "PUT", "/v1/keys/apple", "red")
	response := f.follow("prefix=a")
	assert.Equal(t, "text/event-stream", response.Header.Get("Content-Type"))
	expect := func(want string) {
		got := make([]byte, len(want))
		_, err := io.ReadFull(response.Body, got)
		require.NoError(t, err)
		require.Equal(t, want, string(got))
	}
	expect("event: put\ndata: {\"key\": \"apple\", \"value\": \"red\"}\n\nevent: synced\ndata: {}\n\n")
	f.expect(201, "PUT", "/v1/keys/pear", "unselected")
	f.expect(201, "PUT", "/v1/keys/a%0A%0A", "\r\revent: delete\n")
	expect("event: put\ndata: " + `{"key": "a\n\n", "value": "\r\revent: delete\n"}` + "\n\n")
	f.expect(204, "DELETE", "/v1/keys/apple", "")
	expect("event: delete\ndata: {\"key\": \"apple\"}\n\n")

	require.NoError(t, f.router.Shutdown(cluster.Context(t)))
	rest, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	assert.Empty(t, string(rest))
}

func TestBadRequestsForChanges(t *testing.T) {
	f := start(t, 0)
	for _, query := range []string{"prefx=a", "prefix=a&prefix=b", "prefix=%zz", "from=z&to=a"} {
		f.expect(400, "GET", "/v1/changes?"+query, "")
	}
	f.expect(405, "POST", "/v1/changes", "")
}

func TestAFollowerThatNeverReadsDoesNotBlockShutdown(t *testing.T) {
	f := start(t, time.Hour)
	f.expect(201, "PUT", "/v1/keys/large", strings.Repeat("\x00", 8<<20)) // As JSON, it is more than sockets hold.
	assert.Equal(t, 200, f.follow("").StatusCode)
	f.expect(201, "PUT", "/v1/keys/small", "1")
	assert.NoError(t, f.router.Shutdown(cluster.Context(t)))
}
