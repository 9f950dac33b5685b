package edit

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/common"
	"shardkv/internal/gateway/reply"
	"shardkv/internal/protocol"
)

// tests/integration/redis compares the commands with Redis's.

const now = int64(1_800_000_000*time.Second + 250*time.Microsecond)

// A log that is replayed must give the same state. So the lines of this file never change.
// Each has a command, its bytes in the log, and the value and deadline that it leaves.
func TestLoggedEditsKeepTheirEffect(t *testing.T) {
	text, err := os.ReadFile("testdata/logged.txt")
	require.NoError(t, err)
	var v Value
	seen := map[string]bool{}
	for line := range strings.Lines(string(text)) {
		command, _, _ := strings.Cut(line, " | ")
		w := Of(strings.Fields(command)).Write()
		w.Now = uint64(now)
		Run(protocol.EditOf(w), &v, now)
		assert.Equal(t, line, fmt.Sprintf("%s | %x | %t %q %d\n", command, protocol.Encode(w), v.Exists, v.Text, v.Deadline))
		seen[w.Edit[0]] = true
	}
	for name, op := range operations {
		assert.True(t, seen[name] || op.effect == reads, "add a line for %s", name)
	}
}

func FuzzEdit(f *testing.F) {
	for name := range operations {
		f.Add(name, "1 1", "12", "7", true)
	}
	f.Add("set", "NX GET PX 9", "", "", false)
	f.Add("bitfield", "OVERFLOW SAT INCRBY i64 #1 -9 SET u3 2 9 GET i7 90", "text", "", true)
	f.Add("bitpos", "0 -9 70 BIT", "\xff\xf0", "", true)
	f.Add("incrbyfloat", "", "0x1p-9", "-1e20", true)
	f.Fuzz(func(t *testing.T, name, args, stored, value string, expires bool) {
		before := Value{Exists: stored != "", Text: stored}
		if expires && before.Exists {
			before.Deadline = now + int64(time.Minute)
		}
		v := before
		answer := Run(protocol.Edit{Name: name, Key: "k", Value: value, Args: strings.Fields(args)}, &v, now)

		_, err := reply.Parse(string(answer.AppendTo(nil, reply.RESP3)))
		require.NoError(t, err)
		if answer.IsError() || !v.Changed || operations[name].effect == reads {
			require.Equal(t, before, v)
		}
		if operations[name].effect == neverGrows {
			require.LessOrEqual(t, len(v.Text), len(stored))
		}
		require.LessOrEqual(t, len(v.Text), common.MaxValueBytes)
		require.True(t, v.Deadline == 0 || (v.Exists && v.Deadline > now))
	})
}
