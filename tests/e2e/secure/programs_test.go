package secure

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/internal/security/mtls"
	"shardkv/tests/harness/process"
)

func TestAProgramThatCannotListenSafelyMakesNoDirectory(t *testing.T) {
	certs, data := newCerts(t), filepath.Join(t.TempDir(), "data")
	for _, c := range []struct {
		args   []string
		status int
		want   string
	}{
		{[]string{"0.0.0.0:0"}, 2, "give --certs-dir DIR .* or --insecure"},
		{[]string{"0", "--certs-dir", certs, "--insecure"}, 2, "not both"},
		{[]string{"0", "--certs-dir", ""}, 2, "name a directory"},
		{[]string{"0", "--certs-dir", handOut(t, certs, certs, mtls.Client)}, 1, "a client's certificate cannot act as a server's"},
		{[]string{"0", "--certs-dir", expired(t, certs)}, 1, "node.crt expired at"},
		{[]string{"0", "--certs-dir", handOut(t, certs, newCerts(t), mtls.Node)}, 1, "node.crt is signed by another CA"},
		{[]string{"127.0.0.2:0", "--certs-dir", certs}, 1, "does not name the host 127.0.0.2"},
	} {
		for _, program := range []string{"server", "shardcontroller"} {
			p := process.Start(t, program, append(c.args, "--data-dir", data)...)
			assert.Equal(t, c.status, p.Wait(), c.want)
			assert.Regexp(t, "^error: .*"+c.want+".*\n$", p.Stderr())
			assert.NoDirExists(t, data)
		}
	}
}

func TestEveryToolDialsWithAClientsCertificate(t *testing.T) {
	all, acked := filepath.Join(t.TempDir(), "certs"), filepath.Join(t.TempDir(), "acked")
	assert.Contains(t, process.Run(t, "kvctl", "certs", all, "127.0.0.2"), "Leave ca.key here")
	asNode, asClient := "--certs-dir="+all, "--certs-dir="+handOut(t, all, all, mtls.Client)
	controller := process.Start(t, "kvctl", "up", "--serve", "--port=0", asNode).AwaitStdout(`Shardcontroller on: (\S+)\n`)[1]
	alone := process.Start(t, "server", "127.0.0.2:0", asNode).AwaitReady()

	process.Run(t, "simple_client", asClient, alone, "put", "apple", "red")
	assert.Equal(t, "keys copied: 1\n", process.Run(t, "kvctl", "rescue", asClient, "--controller", controller, alone))
	assert.Equal(t, "Got value: red\n", process.Run(t, "client", asClient, controller, "get", "apple"))
	process.Run(t, "kvctl", "load", asClient, "--controller", controller, "--acked", acked, "--count=20")
	assert.Contains(t, process.Run(t, "kvctl", "verify", asClient, "--controller", controller, "--acked", acked), "20 found, 0 missing")

	plain := process.Start(t, "client", controller, "get", "apple")
	assert.Equal(t, 1, plain.Wait())
	assert.Contains(t, plain.Stderr(), "this program has no certificate")
}

func TestThoseWhoWaitForTheControllerSayThatItDistrustsThem(t *testing.T) {
	address := process.FreeAddress(t)
	server, router := process.Start(t, "server", "0", address), process.Start(t, "router", "--listen=0", "--controller", address)
	server.AwaitStderr("waiting for the controller")
	process.Start(t, "shardcontroller", address, "--certs-dir", newCerts(t))
	server.AwaitStderr("this program has no certificate")
	assert.Equal(t, 1, router.Wait())
	assert.Regexp(t, "error: .*this program has no certificate", router.Stderr())
}

func TestAClientDoesNotRetryAServerThatItDistrusts(t *testing.T) {
	certs, ring := network(t, newCerts(t)), filepath.Join(t.TempDir(), "ring.json")
	unnamed := startStub(t, certs, "127.0.0.2")
	require.NoError(t, os.WriteFile(ring, fmt.Appendf(nil, `{"shards": [{"name": "a", "members": [%q]}]}`, unnamed.address), 0o600))
	kv, err := client.DialRing(t.Context(), ring, client.WithNetwork(certs))
	require.NoError(t, err)
	defer kv.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	err = kv.Put(ctx, "apple", "red")
	assert.ErrorIs(t, err, client.ErrUnavailable)
	assert.ErrorContains(t, err, "does not name the host")
	assert.NoError(t, ctx.Err())
}
