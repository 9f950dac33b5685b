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
	"shardkv/internal/gateway/resp"
)

func TestRefusedCommandChangesNothingAndKeepsTheConnection(t *testing.T) {
	_, address := serveWith(t, resp.Options{Client: deploy(t).Client})
	w := connect(t, address)
	w.do("SET k old")
	for line, reason := range map[string]string{
		"LPUSH k new":                   `unknown command "LPUSH"; shardkv's values are strings`,
		`"x\r\n+OK" k`:                  `unknown command "x\r\n+OK"`,
		"FLUSHALL":                      "flushing would delete every key of the cluster; to allow it, run the router program with --allow-flush",
		"SET k new EX 4000000000":       "invalid expire time in 'set' command; a lifetime is limited to 100 years",
		"SETRANGE k 16777216 x":         `the value of "k" would be over the limit of 16 MiB`,
		"SETBIT k 134217728 1":          `the value of "k" would be over the limit of 16 MiB`,
		"BITFIELD k SET u8 134217721 1": `the value of "k" would be over the limit of 16 MiB`,
		`RENAME k ""`:                   "a key of 0 bytes",
		"COMMAND DOCS":                  "COMMAND DOCS needs the names of commands", // So redis-cli keeps its own hints.
		"CONFIG SET save 1":             "unknown subcommand",
		"FUNCTION LOAD x":               "unknown subcommand",
		"CLIENT TRACKING ON":            "unknown subcommand",
		"CLIENT REPLY OFF":              "unknown subcommand",
		"HELLO 3 SETNAME me SOMETHING":  "Syntax error in HELLO option",
		"SELECT 1":                      "DB index is out of range",
		`MSET k new "" v`:               "a key of 0 bytes",
		`DEL k ""`:                      "a key of 0 bytes",
	} {
		replies := w.do(line, "GET k", "CLIENT GETNAME")
		assert.True(t, strings.HasPrefix(replies[0], "-ERR "+reason), "%s: %s", line, replies[0])
		assert.Equal(t, []string{bulk("old"), "$-1"}, replies[1:], line)
	}
}

func TestABlockWithACommandThatCannotBeAtomicRunsNothing(t *testing.T) {
	w := connect(t, deploy(t).address)
	for line, reason := range map[string]string{
		"KEYS *": "is about all keys", "FLUSHALL": "is about all keys", "HSET h f v": "values are strings", "HELLO 3": "not allowed",
	} {
		replies := w.do("MULTI", "SET k v", line, "INCR n", "EXEC", "MGET k n")
		assert.Regexp(t, "^-ERR .*"+reason, replies[2])
		assert.Equal(t, []string{"-EXECABORT Transaction discarded because of previous errors.", "*2\r\n$-1\r\n$-1"}, replies[4:])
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
