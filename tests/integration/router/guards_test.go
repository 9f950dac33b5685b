package router

import (
	"crypto/tls"
	"os"
	"path/filepath"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/internal/gateway/router"
	"shardkv/internal/security/mtls"
	"shardkv/internal/security/token"
	"shardkv/tests/harness/cluster"
	"shardkv/tests/harness/process"
)

const secret = "open-sesame"

func tokenFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(path, []byte(content+"\r\n"), 0o600))
	return path
}

func TestATokenGuardsAllButHealth(t *testing.T) {
	guard, err := token.Load(tokenFile(t, secret))
	require.NoError(t, err)
	r, err := router.Start(router.Options{Listen: "0", Client: start(t, 0).cluster.Client, Token: guard})
	require.NoError(t, err)
	defer r.Close()
	c := newCaller(t, r.Addr())

	for _, path := range []string{"/v1/keys/apple", "/v1/keys", "/metrics", "/healthz/", "/"} {
		missing := c.expect(401, "GET", path, "")
		assert.Contains(t, missing.body, "the token is missing")
		assert.Equal(t, `Bearer realm="shardkv"`, missing.header.Get("WWW-Authenticate"))
	}
	wrong := c.expect(401, "PUT", "/v1/keys/apple", "red", "Authorization: Bearer "+secret+"x")
	assert.Contains(t, wrong.body, "the token is wrong")
	assert.Contains(t, wrong.header.Get("WWW-Authenticate"), `error="invalid_token"`)
	c.expect(401, "PUT", "/v1/keys/apple", "red", "Authorization: Basic "+secret)

	assert.Equal(t, "ok", c.health().Status)
	c.expect(201, "PUT", "/v1/keys/apple", "red", "Authorization: bearer  "+secret)
	assert.Contains(t, c.expect(200, "GET", "/metrics", "", "Authorization: Bearer "+secret).body,
		`shardkv_router_requests_total{kind="put",outcome="denied",protocol="http"} 2`)
}

func TestAGuardedRouterBeforeAGuardedCluster(t *testing.T) {
	certs, acked, right := t.TempDir(), filepath.Join(t.TempDir(), "acked"), tokenFile(t, secret)
	_, err := mtls.Issue(certs, nil, time.Now().Add(mtls.DefaultValidity))
	require.NoError(t, err)
	up := process.Start(t, "kvctl", "up", "--serve", "--port", "0", "--servers", "1", "--certs-dir", certs)
	p := process.Start(t, "router", "--controller", up.AwaitStdout(`Shardcontroller on: (\S+)\n`)[1], "--certs-dir", certs, "--verbose",
		"--listen", "0", "--resp", "0", "--token-file", right, "--tls-cert", mtls.Node.Certificate(certs), "--tls-key", mtls.Node.Key(certs))
	addr, redis := p.AwaitReady(), p.AwaitStdout(`Redis protocol on address (\S+)\n`)[1]

	for printed, flags := range map[string][]string{
		"3 writes acknowledged":                   {"--certs-dir", certs, "--token-file", right},
		"the token is missing; give --token-file": {"--certs-dir", certs},
		"the token is wrong":                      {"--certs-dir", certs, "--token-file", tokenFile(t, secret+"x")},
		"give --certs-dir with its CA":            {"--token-file", right},
		"write https://":                          {"--server", addr},
	} {
		load := process.Start(t, "kvctl", append([]string{"load", "--count", "3", "--acked", acked, "--server", "https://" + addr}, flags...)...)
		load.Wait()
		assert.Contains(t, load.Stdout()+load.Stderr(), printed)
		assert.NotContains(t, load.Stderr(), secret)
	}

	id, err := mtls.Load(certs, mtls.Client)
	require.NoError(t, err)
	count := func(password string) (int64, error) {
		c := goredis.NewClient(&goredis.Options{Addr: redis, Password: password, TLSConfig: &tls.Config{RootCAs: id.Dialling().RootCAs}})
		defer c.Close()
		return c.DBSize(cluster.Context(t)).Result()
	}
	keys, err := count(secret)
	require.NoError(t, err)
	assert.EqualValues(t, 3, keys)
	_, err = count(secret + "x")
	assert.ErrorContains(t, err, "WRONGPASS")
	_, err = count("")
	assert.ErrorContains(t, err, "NOAUTH")
	plain, _ := dialRaw(t, redis, "AUTH "+secret+"\r\n").replies.ReadString('\n')
	assert.Contains(t, plain, "this port speaks TLS")

	p.AwaitStderr("closed the Redis connection")
	assert.NotContains(t, p.Stdout()+p.Stderr(), secret)
}
