package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestListeningBeyondLoopbackTakesAChoice(t *testing.T) {
	for _, listen := range []string{"0.0.0.0:1", "[::]:1", "10.0.0.5:1", "db1:1"} {
		assert.ErrorContains(t, new(Security).CheckListen(listen), "or --insecure")
		assert.NoError(t, (&Security{Insecure: true}).CheckListen(listen))
		assert.NoError(t, (&Security{CertsDir: "certs"}).CheckListen(listen))
	}
	assert.NoError(t, new(Security).CheckListen("127.0.0.2:1"))
}

func TestASidePortIsPlainOnlyOnLoopback(t *testing.T) {
	_, _, err := new(Security).ListenHTTP(":0")
	assert.ErrorContains(t, err, "or --insecure")

	noCertificates := &Security{CertsDir: t.TempDir()}
	_, _, err = noCertificates.ListenHTTP(":0")
	assert.ErrorContains(t, err, "ca.crt")

	listener, url, err := noCertificates.ListenHTTP("0")
	require.NoError(t, err)
	defer listener.Close()
	assert.Equal(t, "http://"+listener.Addr().String(), url)
}
