package secure

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"shardkv/client"
	"shardkv/internal/protocol"
	"shardkv/internal/security/mtls"
	"shardkv/tests/harness/cluster"
	"shardkv/tests/harness/process"
)

// join writes the files at from, one after another, to path.
func join(t *testing.T, path string, from ...string) {
	t.Helper()
	var all []byte
	for _, source := range from {
		text, err := os.ReadFile(source)
		require.NoError(t, err)
		all = append(all, text...)
	}
	require.NoError(t, os.WriteFile(path, all, 0o600))
}

func TestTheCAChangesUnderLoad(t *testing.T) {
	old, next := t.TempDir(), newCerts(t)
	soon, err := mtls.Issue(old, nil, time.Now().Add(time.Hour))
	require.NoError(t, err)
	dirs := map[mtls.Role]string{mtls.Node: handOut(t, old, old, mtls.Node), mtls.Data: handOut(t, old, old, mtls.Data)}
	node, asOperator := dirs[mtls.Node], "--certs-dir="+old
	controller := process.StartNode(t, "shardcontroller", "0", "--certs-dir", node, "--http=0")
	server := process.StartNode(t, "server", "0", controller.Addr, "--certs-dir", node, "--http=0")
	router := process.StartNode(t, "router", "--listen=0", "--controller", controller.Addr, "--certs-dir", dirs[mtls.Data])
	urls := []string{controller.AwaitStdout(`HTTP on: (\S+)\n`)[1], server.AwaitStdout(`HTTP on: (\S+)\n`)[1], "http://" + router.Addr}
	process.Run(t, "client", asOperator, controller.Addr, "balance")
	for _, url := range urls {
		assert.Regexp(t, `"warnings":\["\S+.crt expires at \S+ renew it with kvctl certs"\]`, fetch(t, url+"/healthz"))
		assert.Contains(t, fetch(t, url+"/metrics"), fmt.Sprintf(`.crt"} %g`, float64(soon.Expires.Unix())))
	}
	leaked := newPool(t, network(t, old))
	_, err = leaked.CallAddress(t.Context(), controller.Addr, &protocol.Query{})
	require.NoError(t, err)

	kv, err := client.Dial(t.Context(), controller.Addr, client.WithNetwork(network(t, dirs[mtls.Data])))
	require.NoError(t, err)
	defer kv.Close()
	var appended atomic.Int64
	var load errgroup.Group
	loading, stop := context.WithCancel(t.Context())
	defer stop()
	load.Go(func() error {
		for range time.Tick(cluster.Poll) {
			if loading.Err() != nil {
				break
			}
			if err := kv.Append(t.Context(), "log", "x"); err != nil {
				return err
			}
			appended.Add(1)
		}
		return nil
	})
	require.NoError(t, kv.Put(t.Context(), "other", ""))

	require.NoError(t, os.Truncate(mtls.Node.Certificate(node), 100))
	server.AwaitStderr("still using .*node.crt as it was before: .*copy both again")
	assert.Regexp(t, `"status":"ok".*still using`, fetch(t, urls[1]+"/healthz"))
	process.Run(t, "client", asOperator, controller.Addr, "get", "other")
	join(t, mtls.Node.Certificate(node), mtls.Node.Certificate(old))

	for _, step := range []func(role mtls.Role, dir string){
		func(_ mtls.Role, dir string) {
			join(t, mtls.CA.Certificate(dir), mtls.CA.Certificate(old), mtls.CA.Certificate(next))
		},
		func(role mtls.Role, dir string) {
			join(t, role.Certificate(dir), role.Certificate(next))
			join(t, role.Key(dir), role.Key(next))
		},
		func(_ mtls.Role, dir string) { join(t, mtls.CA.Certificate(dir), mtls.CA.Certificate(next)) },
	} {
		for role, dir := range dirs {
			step(role, dir)
			process.Run(t, "client", "--certs-dir", dirs[mtls.Data], controller.Addr, "get", "other")
		}
	}
	for _, url := range urls {
		assert.NotContains(t, fetch(t, url+"/healthz"), "warnings")
	}
	router.AwaitStderr("reloaded .*data.crt")
	_, err = leaked.CallAddress(t.Context(), controller.Addr, &protocol.Query{})
	assert.Error(t, err, "a connection from before is locked out too")

	before := appended.Load()
	cluster.Await(t, "more writes", func() bool { return appended.Load() > before+1 })
	stop()
	require.NoError(t, load.Wait())
	assert.Equal(t, strings.Repeat("x", int(appended.Load())), fetch(t, urls[2]+"/v1/keys/log"))
}

func TestARouterWithADataCertificateTakesUpNewFiles(t *testing.T) {
	certs, first, second := newCerts(t), newCerts(t), newCerts(t)
	controller := process.Start(t, "kvctl", "up", "--serve", "--port=0", "--certs-dir", certs).AwaitStdout(`Shardcontroller on: (\S+)\n`)[1]
	shown, tokens := handOut(t, first, first, mtls.Node), filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(tokens, []byte("old\n"), 0o600))
	asData := "--certs-dir=" + handOut(t, certs, certs, mtls.Data)
	router := process.StartNode(t, "router", "--listen=0", "--controller", controller, asData,
		"--token-file", tokens, "--tls-cert", mtls.Node.Certificate(shown), "--tls-key", mtls.Node.Key(shown))
	trusted := first
	call := func(token, method, path, body string) string {
		request, err := http.NewRequestWithContext(t.Context(), method, "https://"+router.Addr+path, strings.NewReader(body))
		require.NoError(t, err)
		request.Header.Set("Authorization", "Bearer "+token)
		request.Header.Set("Content-Type", "application/json")
		config := &tls.Config{RootCAs: load(t, trusted, mtls.Client).Dialling().RootCAs}
		response, err := (&http.Transport{TLSClientConfig: config, DisableKeepAlives: true}).RoundTrip(request)
		require.NoError(t, err)
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		return fmt.Sprint(response.StatusCode, " ", string(text))
	}
	assert.Regexp(t, "^20", call("old", "PUT", "/v1/keys/apple", "red"))
	assert.Regexp(t, "(?s)^200 .*apple", call("old", "GET", "/v1/keys?prefix=a", ""))
	assert.Regexp(t, "^200", call("old", "POST", "/v1/transactions", `{"writes":[{"key":"1","value":"a"},{"key":"z","value":"b"}]}`))
	assert.Regexp(t, `^200 {"status":"ok"`, call("", "GET", "/healthz", ""))
	refused := process.Start(t, "client", asData, controller, "balance")
	assert.Equal(t, 1, refused.Wait())
	assert.Contains(t, refused.Stderr(), "limited to data")

	join(t, mtls.Node.Certificate(shown), mtls.Node.Certificate(second))
	assert.Contains(t, call("", "GET", "/healthz", ""), "copy the certificate and its key again")
	join(t, mtls.Node.Key(shown), mtls.Node.Key(second))
	trusted = second

	require.NoError(t, os.WriteFile(tokens, []byte("old\nnew\n"), 0o600))
	for _, token := range []string{"new", "old"} {
		assert.Equal(t, "200 red", call(token, "GET", "/v1/keys/apple", ""))
	}
	require.NoError(t, os.WriteFile(tokens, []byte("new\n"), 0o600))
	cluster.Await(t, "the old token to be refused", func() bool { return strings.HasPrefix(call("old", "GET", "/v1/keys/apple", ""), "401") })
	assert.Equal(t, "200 red", call("new", "GET", "/v1/keys/apple", ""))
}

func TestADataCertificateOpensNoClusterCommand(t *testing.T) {
	dir := newCerts(t)
	d, data := startStub(t, network(t, dir), "127.0.0.1"), newPool(t, network(t, handOut(t, dir, dir, mtls.Data)))
	for _, message := range []protocol.Message{
		&protocol.Join{}, &protocol.Leave{Force: true}, &protocol.Move{}, &protocol.Balance{}, &protocol.Rebalance{}, &protocol.Pause{},
		&protocol.Upgrade{}, &protocol.Dump{}, &protocol.Replace{}, &protocol.Register{}, &protocol.Chunk{}, &protocol.RaftBatch{},
		&protocol.AddMember{}, &protocol.RemoveMember{}, &protocol.Cut{}, &protocol.ReadCut{},
	} {
		_, err := data.CallAddress(t.Context(), d.address, message)
		assert.ErrorContains(t, err, "limited to data", "%T", message)
	}
	assert.Zero(t, d.handled.Load())
	_, err := data.CallAddress(t.Context(), d.address, &protocol.WatchMembers{})
	assert.NoError(t, err, "a router must hear of the controller's new members")
}
