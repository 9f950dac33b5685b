package secure

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	goredis "github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/internal/security/mtls"
	"shardkv/tests/harness/process"
)

func TestABackupOverTLSIsRestoredIntoGroups(t *testing.T) {
	certs, file := newCerts(t), filepath.Join(t.TempDir(), "backup")
	asClient, asData := "--certs-dir="+handOut(t, certs, certs, mtls.Client), "--certs-dir="+handOut(t, certs, certs, mtls.Data)
	up := func(args ...string) string {
		args = append([]string{"up", "--serve", "--port=0", "--certs-dir", certs}, args...)
		return process.Start(t, "kvctl", args...).AwaitStdout(`Shardcontroller on: (\S+)\n`)[1]
	}
	old, groups := up(), up("--replicas=3", "--data-dir", t.TempDir())
	process.Run(t, "client", asData, old, "putex", "apple", "1h", "red")

	refused := process.Start(t, "kvctl", "backup", asData, "--controller", old, file)
	assert.Equal(t, 1, refused.Wait())
	assert.Contains(t, refused.Stderr(), "limited to data")
	assert.Contains(t, process.Run(t, "kvctl", "backup", asClient, "--controller", old, file), "keys backed up: 1,")
	assert.Contains(t, process.Run(t, "kvctl", "restore", asClient, "--controller", groups, file), "keys restored: 1,")
	assert.Equal(t, "Got value: red\n", process.Run(t, "client", asData, groups, "get", "apple"))
	assert.NotContains(t, process.Run(t, "client", asData, groups, "ttl", "apple"), "none")
}

func TestADataCertificateServesRedisAndFollowUnderARingFile(t *testing.T) {
	ctx, certs, ring := t.Context(), newCerts(t), filepath.Join(t.TempDir(), "ring.json")
	a, b, resp := process.FreeAddress(t), process.FreeAddress(t), process.FreeAddress(t)
	require.NoError(t, os.WriteFile(ring, fmt.Appendf(nil, `{"shards": [{"name": "a", "members": [%q]}, {"name": "b", "members": [%q]}]}`, a, b), 0o600))
	for _, address := range []string{a, b} {
		process.StartNode(t, "server", address, "--ring", ring, "--certs-dir", certs)
	}
	asData := "--certs-dir=" + handOut(t, certs, certs, mtls.Data)
	process.StartNode(t, "router", "--listen=0", "--resp", resp, "--ring", ring, asData)
	follower := process.Start(t, "client", asData, "--ring", ring, "follow")
	follower.AwaitStdout("synced")

	redis := goredis.NewClient(&goredis.Options{Addr: resp})
	defer redis.Close()
	const keys = 20 // So many lie on both servers.
	_, err := redis.TxPipelined(ctx, func(tx goredis.Pipeliner) error {
		for i := range keys {
			tx.Incr(ctx, fmt.Sprint("key", i))
		}
		return nil
	})
	require.NoError(t, err)
	size, err := redis.DBSize(ctx).Result()
	require.NoError(t, err)
	assert.EqualValues(t, keys, size)
	follower.AwaitStdout("put key7: 1")
}

func TestRenewingCertificatesPrintsItsReleasedLine(t *testing.T) {
	dir := newCerts(t)
	assert.Contains(t, process.Run(t, "kvctl", "certs", dir), "Kept the CA in "+dir+", and renewed its two certificates; a program reads them when it starts\n")
}
