// Package secure tests mutual TLS. Loopback addresses stand in for machines.
package secure

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"shardkv/internal/security/mtls"
	"shardkv/net"
	"shardkv/tests/harness/process"
)

// newCerts returns a directory as kvctl certs makes it.
func newCerts(t *testing.T, hosts ...string) string {
	t.Helper()
	dir := t.TempDir()
	_, err := mtls.Issue(dir, hosts, time.Now().Add(mtls.DefaultValidity))
	require.NoError(t, err)
	return dir
}

// expired returns a directory with the CA of dir, and certificates that have expired.
func expired(t *testing.T, dir string) string {
	t.Helper()
	old := handOut(t, dir, dir, mtls.CA)
	_, err := mtls.Issue(old, nil, time.Now().Add(-time.Minute))
	require.NoError(t, err)
	return old
}

// handOut returns a directory with the ca.crt of trusted, and the roles' pairs from signed.
func handOut(t *testing.T, trusted, signed string, roles ...mtls.Role) string {
	t.Helper()
	dir, paths := t.TempDir(), []string{mtls.CA.Certificate(trusted)}
	for _, role := range roles {
		paths = append(paths, role.Certificate(signed), role.Key(signed))
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(dir, filepath.Base(path)), text, 0o600))
	}
	return dir
}

func network(t *testing.T, dir string) net.Network {
	t.Helper()
	network, err := net.MutualTLS(dir)
	require.NoError(t, err)
	return network
}

func loggerTo(log *process.Output) *slog.Logger { return slog.New(slog.NewTextHandler(log, nil)) }
