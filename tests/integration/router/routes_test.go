package router

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/common"
	"shardkv/internal/gateway/router"
	"shardkv/tests/harness/cluster"
)

const apple = "/v1/keys/apple"

func TestAKeysLife(t *testing.T) {
	f := start(t, 0)
	f.expect(404, "GET", apple, "")
	f.expect(404, "HEAD", apple, "")
	f.expect(404, "DELETE", apple, "")

	created := f.expect(201, "PUT", apple, "red")
	assert.Regexp(t, `^"[0-9a-f]{16}"$`, created.tag())
	got, head := f.expect(200, "GET", apple+"?no=part", ""), f.expect(200, "HEAD", apple, "")
	assert.Equal(t, "red", got.body)
	assert.Equal(t, created.tag(), got.tag())
	assert.Equal(t, created.tag(), head.tag())
	assert.Equal(t, "3", head.header.Get("Content-Length"))

	replaced := f.expect(204, "PUT", apple, "")
	assert.Empty(t, f.expect(200, "GET", apple, "").body)
	f.expect(204, "DELETE", apple, "")
	f.expect(404, "GET", apple, "")
	again := f.expect(201, "PUT", apple, "red")
	assert.NotEqual(t, created.tag(), replaced.tag())
	assert.NotContains(t, []string{created.tag(), replaced.tag()}, again.tag())
}

func TestAKeyIsItsPathDecodedAndNothingElse(t *testing.T) {
	f := start(t, 0)
	var everyByte []byte
	for b := range 256 {
		everyByte = append(everyByte, byte(b))
	}
	longest := strings.Repeat("\xff", common.MaxKeyBytes)
	for path, key := range map[string]string{
		"a/b": "a/b", "a//b": "a//b", "a/b/": "a/b/", "/": "/", ".": ".", "..": "..", "../../healthz": "../../healthz",
		"c%2Fd": "c/d", "%252F": "%2F", "a+b": "a+b", "a%20b": "a b", "日本": "日本",
		url.PathEscape(string(everyByte)): string(everyByte),
		url.PathEscape(longest):           longest,
	} {
		f.expect(201, "PUT", "/v1/keys/"+path, path)
		stored, err := f.cluster.Client.Get(t.Context(), key)
		require.NoError(t, err)
		assert.Equal(t, path, stored)
		assert.Equal(t, path, f.expect(200, "GET", "/v1/keys/"+url.PathEscape(key), "").body)
	}
}

func TestWrongRequestsAreExplained(t *testing.T) {
	f := start(t, 0)
	for _, path := range []string{"/", "/v1/key", "//v1/keys/apple", "/healthz/", "/v2/keys/apple"} {
		assert.Contains(t, f.expect(404, "GET", path, "").body, "no route")
	}
	assert.Equal(t, "GET, HEAD, PUT, DELETE", f.expect(405, "POST", apple, "red").header.Get("Allow"))
	assert.Equal(t, "GET, HEAD", f.expect(405, "PUT", "/healthz", "").header.Get("Allow"))
	f.expect(400, "PUT", "/v1/keys/", "red")
	f.expect(414, "GET", "/v1/keys/"+strings.Repeat("k", common.MaxKeyBytes+1), "")
	f.expect(400, "PUT", apple, "red", "Content-Range: bytes 0-2/9")
	f.expect(415, "PUT", apple, "red", "Content-Encoding: gzip")
	f.expect(415, "PUT", apple, "red", "Content-Encoding: identity", "Content-Encoding: gzip")
	f.expect(415, "PUT", apple, "red", "Content-Encoding: ", "Content-Encoding: gzip")
	f.expect(400, "PUT", apple, "red", "Content-Range: ", "Content-Range: bytes 0-2/9")
	f.expect(404, "GET", apple, "")
}

func TestAnEscapedSlashSeparatesNothing(t *testing.T) {
	f := start(t, 0)
	f.expect(201, "PUT", "/v1/keys/h", "red")
	for _, path := range []string{"/v1%2Fkeys%2Fh", "/v1/keys%2fh", "/v1%2Fkeys/h", "/v1%2Fkeys"} {
		assert.Contains(t, f.expect(404, "GET", path, "").body, "no route")
	}
	f.expect(200, "GET", "/v1/%6Beys/h", "")
	f.expect(201, "PUT", "/v1/keys/a%2Fb", "red")
	f.expect(200, "GET", "/v1/keys/a/b", "")
}

func TestABrowserIsToldNotToRunAValue(t *testing.T) {
	f := start(t, 0)
	const page = "/v1/keys/%3Cb%3E%0D%0ASet-Cookie:a=b.html"
	assert.NotContains(t, f.expect(404, "GET", page, "").body, "<b>")
	f.expect(201, "PUT", page, "<script>alert(1)</script>", "Content-Type: text/html")
	header := f.expect(200, "GET", page, "", "Accept: text/html").header
	assert.Equal(t, "application/octet-stream", header.Get("Content-Type"))
	assert.Equal(t, "nosniff", header.Get("X-Content-Type-Options"))
	assert.Equal(t, "default-src 'none'; sandbox", header.Get("Content-Security-Policy"))
	assert.Empty(t, header.Get("Set-Cookie"))
}

func TestAForeignHostIsRefusedOnLoopback(t *testing.T) {
	f := start(t, 0)
	for _, host := range []string{"shop.example", "shop.example:7000", "localhost.example", "127.0.0.1.example", "192.0.2.1"} {
		f.expect(403, "PUT", apple, "red", "Host: "+host)
		f.expect(403, "GET", "/healthz", "", "Host: "+host)
	}
	for _, host := range []string{"localhost", "LOCALHOST:8080", "127.0.0.1:1", "[::1]:7000"} {
		f.expect(404, "GET", apple, "", "Host: "+host)
	}
}

func TestAWriteThatReachedNoServerIsCertainlyNotApplied(t *testing.T) {
	f := start(t, time.Second)
	require.NoError(t, f.server.Close())
	f.expect(503, "GET", apple, "")
	refused := f.expect(503, "PUT", apple, "red")
	assert.Equal(t, "/problems/unavailable", refused.problem(t).Type)
	assert.Contains(t, refused.problem(t).Detail, f.server.Addr())
	assert.Equal(t, "1", refused.header.Get("Retry-After"))
}

func TestAnEmptyClusterSaysWhatItLacks(t *testing.T) {
	r, err := router.Start(router.Options{Listen: "0", Client: cluster.Start(t).Client})
	require.NoError(t, err)
	defer r.Close()
	c := newCaller(t, r.Addr())
	p := c.expect(503, "PUT", apple, "red").problem(t)
	assert.Equal(t, "/problems/unavailable", p.Type)
	assert.Contains(t, p.Detail, "no server owns")
	assert.JSONEq(t, `{"status": "degraded", "shards": [], "detail": "no server has joined"}`, c.expect(200, "GET", "/healthz", "").body)
}

func TestHealthNamesWhatIsAway(t *testing.T) {
	f := start(t, 0)
	name := f.server.Addr()
	assert.JSONEq(t, fmt.Sprintf(`{"status": "ok", "shards": [{"name": %q, "leader": %[1]q}]}`, name), f.expect(200, "GET", "/healthz", "").body)

	require.NoError(t, f.cluster.Client.Join(t.Context(), "127.0.0.1:0"))
	shards := []shard{{"127.0.0.1:0", ""}, {name, name}}
	assert.Equal(t, health{"degraded", "no leader for 127.0.0.1:0", shards}, f.health())

	f.expect(201, "PUT", apple, "red")
	require.NoError(t, f.cluster.Controller.Close())
	away := f.health()
	assert.Equal(t, "unknown", away.Status)
	assert.Contains(t, away.Detail, "the controller at")
	assert.Equal(t, shards, away.Shards)
	f.expect(204, "PUT", apple, "green")
}
