package resp

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/internal/security/token"
)

func guarded(t *testing.T, test func(*testing.T, fixture)) {
	path := filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(path, []byte("secret\n"), 0o600))
	password, err := token.Load(path)
	require.NoError(t, err)
	simulateGuarded(t, password, test)
}

func TestOnlyTheTokenAdmits(t *testing.T) {
	const noAuth, wrong = `-NOAUTH .*\r\n`, `-WRONGPASS .*\r\n`
	for commands, replies := range map[string]string{
		"GET k\nSCAN 0\nMULTI\nNONSENSE\nHELLO 3":      strings.Repeat(noAuth, 5),
		"AUTH guess\nAUTH root secret\nPING":           wrong + wrong + noAuth,
		"HELLO 3 AUTH default guess\nPING":             wrong + noAuth,
		"HELLO 3 AUTH secret\nPING":                    `-ERR Syntax.*\r\n` + noAuth,
		"AUTH secret\nAUTH guess\nPING":                `\+OK\r\n` + wrong + `\+PONG\r\n`,
		"AUTH default secret\nPING":                    `\+OK\r\n\+PONG\r\n`,
		"HELLO 3 SETNAME me AUTH default secret\nPING": `%7\r\n(?s:.*)\+PONG\r\n`,
	} {
		guarded(t, func(t *testing.T, f fixture) {
			f.send(commands + "\nQUIT\n")
			assert.Regexp(t, "^"+replies+`\+OK\r\n$`, f.rest())
		})
	}
}

func TestUnauthenticatedClientsGetSmallLimits(t *testing.T) {
	large := strings.Repeat("x", maxWordBytesBeforeAuth+1)
	for request, reply := range map[string]string{
		"*11\r\n":                        "unauthenticated multibulk length",
		encode("ECHO", large):            "unauthenticated bulk length",
		"*2\r\n$4\r\nAUTH\r\nsecret\r\n": "expected '$'",
	} {
		guarded(t, func(t *testing.T, f fixture) {
			f.send(request)
			assert.Contains(t, f.rest(), reply)
			assert.NotContains(t, f.logs.String(), "secret")
		})
	}
	guarded(t, func(t *testing.T, f fixture) {
		f.send(strings.Repeat("PING\r\n", 2*maxCommandsBeforeAuth))
		assert.Equal(t, maxCommandsBeforeAuth, strings.Count(f.rest(), "NOAUTH"))
	})
	guarded(t, func(t *testing.T, f fixture) {
		assert.Empty(t, f.rest())
		assert.Contains(t, f.logs.String(), "did not authenticate")
	})
	guarded(t, func(t *testing.T, f fixture) {
		f.send(encode("AUTH", "secret") + encode("ECHO", large))
		reply := make([]byte, len("+OK\r\n$4097\r\n"+large+"\r\n"))
		_, err := io.ReadFull(f.conn, reply)
		require.NoError(t, err)
		time.Sleep(2 * authTimeout)
		f.send("QUIT\r\n")
		assert.Equal(t, "+OK\r\n", f.rest())
	})
}
