package mtls

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func issue(t *testing.T, dir string, hosts ...string) Issued {
	t.Helper()
	issued, err := Issue(dir, hosts, time.Now().Add(time.Hour))
	require.NoError(t, err)
	return issued
}

func contents(t *testing.T, paths ...string) (all []string) {
	t.Helper()
	for _, path := range paths {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		all = append(all, string(text))
	}
	return all
}

func TestIssuingAgainKeepsTheCAAndTheHosts(t *testing.T) {
	dir := t.TempDir()
	assert.True(t, issue(t, dir, "db1", "10.0.0.5").NewCA)
	keys := []string{CA.Key(dir), Node.Key(dir), Client.Key(dir)}
	for _, key := range keys {
		info, err := os.Stat(key)
		require.NoError(t, err)
		assert.Equal(t, os.FileMode(0o600), info.Mode())
	}
	kept := append(keys, CA.Certificate(dir))
	before := contents(t, kept...)

	issued, err := Issue(dir, []string{"db2", "db1"}, time.Now().Add(2*authorityValidity))
	require.NoError(t, err)
	assert.False(t, issued.NewCA)
	assert.Equal(t, []string{"10.0.0.5", "127.0.0.1", "::1", "db1", "db2", "localhost"}, issued.Hosts)
	assert.Equal(t, before, contents(t, kept...))

	node, err := Load(dir, Node)
	require.NoError(t, err)
	require.NoError(t, node.CheckNode())
	assert.WithinDuration(t, time.Now().Add(authorityValidity), node.Expires(), time.Hour, "it cannot outlast the CA")
	for _, host := range issued.Hosts {
		assert.True(t, node.Names(host), host)
	}
	assert.False(t, node.Names("db3"))
}

func TestACopyOfTheDirectoryGetsNoNewCA(t *testing.T) {
	dir := t.TempDir()
	issue(t, dir)
	before := contents(t, Node.Certificate(dir), Client.Certificate(dir))
	for _, path := range []string{CA.Key(dir), CA.Certificate(dir)} {
		require.NoError(t, os.Remove(path))
		_, err := Issue(dir, nil, time.Now().Add(time.Hour))
		assert.ErrorContains(t, err, "run this where the CA is kept")
		assert.NoFileExists(t, path)
	}
	assert.Equal(t, before, contents(t, Node.Certificate(dir), Client.Certificate(dir)))
}

func TestLoadNamesTheFileThatIsWrong(t *testing.T) {
	for want, spoil := range map[string]func(dir string) error{
		"ca.crt: file does not exist":    func(dir string) error { return os.Remove(CA.Certificate(dir)) },
		"ca.crt holds no certificate":    func(dir string) error { return os.Truncate(CA.Certificate(dir), 100) },
		"node.key: file does not exist":  func(dir string) error { return os.Remove(Node.Key(dir)) },
		"node.key are not a certificate": func(dir string) error { return os.Rename(Client.Key(dir), Node.Key(dir)) },
	} {
		dir := t.TempDir()
		issue(t, dir)
		require.NoError(t, spoil(dir))
		_, err := Load(dir, Node)
		assert.ErrorContains(t, err, want)
	}
}
