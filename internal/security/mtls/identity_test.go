package mtls

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBadNewFilesLeaveTheOldOnesInUse(t *testing.T) {
	ours, theirs := t.TempDir(), t.TempDir()
	issue(t, ours, "db1")
	issue(t, theirs, "db1")
	paths := []string{CA.Certificate(ours), Node.Certificate(ours), Node.Key(ours)}
	good, other := contents(t, paths...), contents(t, CA.Certificate(theirs), Node.Certificate(theirs), Node.Key(theirs))
	client := contents(t, Client.Certificate(ours), Client.Key(ours))
	reissue := func(hosts []string, expires time.Time) string {
		require.NoError(t, os.Remove(Node.Certificate(ours)))
		_, err := Issue(ours, hosts, expires)
		require.NoError(t, err)
		return contents(t, Node.Certificate(ours))[0]
	}
	unnamed, expired := reissue(nil, time.Now().Add(time.Hour)), reissue([]string{"db1"}, time.Now().Add(-time.Minute))
	write := func(texts ...string) {
		for i, text := range texts {
			require.NoError(t, os.WriteFile(paths[i], []byte(text), 0o600))
		}
	}
	write(good...)
	id, err := Load(ours, Node)
	require.NoError(t, err)
	id.KeepNaming("db1")
	inUse := id.files.Fresh()

	for _, c := range []struct{ want, ca, certificate, key string }{
		{"holds no certificate", "", good[1], good[2]},
		{"cut short", good[0] + other[0][:3], good[1], good[2]},
		{"cut short", good[0] + other[0][:200], good[1], good[2]},
		{"not a certificate and its key", good[0], good[1][:200], good[2]},
		{"not a certificate and its key", good[0], other[1], good[2]},
		{"signed by another CA", good[0], other[1], other[2]},
		{"is a client's", good[0], client[0], client[1]},
		{"does not name the host db1", good[0], unnamed, good[2]},
		{"expired at", good[0], expired, good[2]},
	} {
		write(c.ca, c.certificate, c.key)
		assert.ErrorContains(t, id.Report().Problem, c.want)
		assert.Same(t, inUse, id.files.Fresh(), c.want)
	}
	write(good[0]+other[0], other[1], other[2])
	assert.NoError(t, id.Report().Problem)
	assert.NotSame(t, inUse, id.files.Fresh())
}
