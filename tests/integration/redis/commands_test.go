package redis

import (
	"io"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/common"
)

func TestRefusedCommandChangesNothingAndKeepsTheConnection(t *testing.T) {
	w := connect(t, deploy(t).address)
	w.do("SET k old")
	for line, reason := range map[string]string{
		"LPUSH k new":                  `unknown command "LPUSH"`,
		`"x\r\n+OK" k`:                 `unknown command "x\r\n+OK"`,
		"FLUSHALL":                     "unknown command",
		"SET k new EX 10":              "expiry is not supported",
		"SET k new XX GET px 10":       "expiry is not supported",
		"SET k new KEEPTTL":            "expiry is not supported",
		"SETEX k 10 new":               "expiry is not supported",
		"EXPIRE k 0":                   "expiry is not supported",
		"WATCH k":                      "transactions are not supported",
		"CLIENT TRACKING ON":           "unknown subcommand",
		"CLIENT REPLY OFF":             "unknown subcommand",
		"AUTH secret":                  "this router has no password",
		"HELLO 3 AUTH default secret":  "this router has no password",
		"HELLO 3 SETNAME me SOMETHING": "Syntax error in HELLO option",
		"SELECT 1":                     "DB index is out of range",
		`MSET k new "" v`:              "a key of 0 bytes",
		`DEL k ""`:                     "a key of 0 bytes",
	} {
		replies := w.do(line, "GET k", "CLIENT GETNAME")
		assert.True(t, strings.HasPrefix(replies[0], "-ERR "+reason), "%s: %s", line, replies[0])
		assert.Equal(t, []string{bulk("old"), "$-1"}, replies[1:], line)
	}
}

func TestNothingRunsBetweenMultiAndItsEnd(t *testing.T) {
	w := connect(t, deploy(t).address)
	for end, answer := range map[string]string{"EXEC": `^-EXECABORT `, "discard": `^\+OK$`} {
		replies := w.do("MULTI", "SET k v", "multi", "HELLO 3", "INCR k", end, "GET k")
		for _, reply := range replies[:5] {
			assert.Regexp(t, "^-ERR transactions are not supported", reply)
		}
		assert.Regexp(t, answer, replies[5])
		assert.Equal(t, "$-1", replies[6])
	}
}

func TestHelloChangesOnlyLaterReplies(t *testing.T) {
	replies := connect(t, deploy(t).address).do("GET k", "HELLO 3", "GET k", "HELLO 2", "GET k")
	assert.Equal(t, []string{"$-1", "%7\r", "_", "*14", "$-1"},
		[]string{replies[0], replies[1][:3], replies[2], replies[3][:3], replies[4]})
}

func TestLargestValueFitsAndALargerOneIsRefused(t *testing.T) {
	address := deploy(t).address
	w, value := connect(t, address), strings.Repeat("x", common.MaxValueBytes)
	w.write(encode("SET", "k", value))
	require.Equal(t, "+OK\r\n", w.reply())
	replies := w.do("APPEND k y", "GET k")
	assert.Regexp(t, "^-ERR .* over the limit of 16 MiB", replies[0])
	assert.True(t, replies[1] == bulk(value), "the value comes back whole")

	w.write("*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$16777217\r\n" + value[:100_000])
	rest, err := io.ReadAll(w.in)
	require.NoError(t, err)
	assert.Equal(t, "-ERR Protocol error: a value is over 16 MiB; split it across keys\r\n", string(rest))
}

func TestClientThatHalfClosesGetsItsReplies(t *testing.T) {
	w := connect(t, deploy(t).address)
	w.send(slices.Repeat([]string{"INCR n"}, 100)...)
	require.NoError(t, w.conn.(*net.TCPConn).CloseWrite())
	assert.Equal(t, ":100", w.replies(100)[99])
}
