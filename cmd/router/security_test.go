package main

import (
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/internal/cli/console"
	"shardkv/internal/security/mtls"
)

func TestWhichPortsMayBeServed(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, dir := range []string{"certs", "client"} {
		_, err := mtls.Issue(dir, nil, time.Now().Add(time.Hour))
		require.NoError(t, err)
	}
	require.NoError(t, os.Remove(mtls.Node.Certificate("client")))
	require.NoError(t, os.WriteFile("token", []byte("secret\n"), 0o600))
	require.NoError(t, os.WriteFile("empty", nil, 0o600))
	parse := func(flags string) (options, error) {
		return parseOptions(console.New(io.Discard, io.Discard), strings.Fields("--controller 1 --resp 0 "+flags))
	}

	const exposed, pair, token = " --listen 0.0.0.0:0", " --tls-cert certs/node.crt --tls-key certs/node.key", " --token-file token"
	for flags, secure := range map[string][2]bool{ // HTTP, Redis
		token + " --certs-dir certs":           {false, false},
		pair:                                   {true, true},
		exposed + " --insecure":                {false, false},
		exposed + pair + token:                 {true, true},
		exposed + token + " --certs-dir certs": {true, false},
	} {
		o, err := parse(flags)
		require.NoError(t, err, flags)
		assert.Equal(t, secure, [2]bool{o.TLS != nil, o.RespTLS != nil}, flags)
	}

	const waysOut = "give --token-file FILE and TLS (--certs-dir DIR, or --tls-cert and --tls-key), or --insecure"
	for flags, message := range map[string]string{
		exposed:                                 waysOut,
		"--resp [::]:0":                         waysOut,
		exposed + token:                         waysOut,
		exposed + pair:                          waysOut,
		exposed + " --certs-dir certs":          waysOut,
		exposed + token + " --certs-dir client": "has no node's certificate",
		"--tls-cert certs/node.crt":             "together",
		pair + " --tls-key certs/client.key":    "does not match",
		"--token-file empty":                    "is empty",
		"--token-file=":                         "name a file",
	} {
		_, err := parse(flags)
		assert.ErrorContains(t, err, message, flags)
	}
}
