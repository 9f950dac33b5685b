package secure

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"shardkv/internal/mtls"
	"shardkv/tests/process"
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
	assert.Contains(t, run(t, "kvctl", "certs", all, "127.0.0.2"), "Leave ca.key here")
	asNode, asClient := "--certs-dir="+all, "--certs-dir="+handOut(t, all, all, mtls.Client)
	controller := process.Start(t, "kvctl", "up", "--serve", "--port=0", asNode).AwaitStdout(`Shardcontroller on: (\S+)\n`)[1]
	alone := process.Start(t, "server", "127.0.0.2:0", asNode).AwaitReady()

	run(t, "simple_client", asClient, alone, "put", "apple", "red")
	assert.Equal(t, "keys copied: 1\n", run(t, "kvctl", "rescue", asClient, "--controller", controller, alone))
	assert.Equal(t, "Got value: red\n", run(t, "client", asClient, controller, "get", "apple"))
	run(t, "kvctl", "load", asClient, "--controller", controller, "--acked", acked, "--count=20")
	assert.Contains(t, run(t, "kvctl", "verify", asClient, "--controller", controller, "--acked", acked), "20 found, 0 missing")

	plain := process.Start(t, "client", controller, "get", "apple")
	assert.Equal(t, 1, plain.Wait())
	assert.Contains(t, plain.Stderr(), "this program has no certificate")
}
