package redis

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"shardkv/common"
	"shardkv/tests/harness/process"
)

func connectTo(t *testing.T, program string, args ...string) wire {
	t.Helper()
	p := process.Start(t, program, append(args, "--resp", "0")...)
	return connect(t, p.AwaitStdout(`Redis protocol on(?: address|:) (\S+)\n`)[1])
}

func TestWhichProgramsAllowAFlush(t *testing.T) {
	const allowed, refused = `^\+OK$`, `^-ERR .*--allow-flush`
	router := []string{"--controller", deploy(t).Controller.Addr(), "--listen", "0"}
	up := []string{"up", "--port", "0", "--serve"}
	assert.Regexp(t, refused, connectTo(t, "router", router...).do("FLUSHALL")[0])
	assert.Regexp(t, allowed, connectTo(t, "router", append(router, "--allow-flush")...).do("FLUSHALL")[0])
	assert.Regexp(t, allowed, connectTo(t, "kvctl", up...).do("FLUSHALL")[0])
	assert.Regexp(t, refused, connectTo(t, "kvctl", append(up, "--data-dir", t.TempDir())...).do("FLUSHALL")[0])
}

// From outside, the surest sign of a transaction is its limit on keys.
func TestTheStrictFlagMakesMSetATransaction(t *testing.T) {
	mset := []string{"MSET"}
	for i := range common.MaxTransactionKeys + 1 {
		mset = append(mset, fmt.Sprint("key", i), "value")
	}
	router := []string{"--controller", deploy(t).Controller.Addr(), "--listen", "0"}

	strict := connectTo(t, "router", append(router, "--strict")...)
	strict.write(encode(mset...))
	assert.Regexp(t, `^-ERR .*transaction`, strict.reply())

	usual := connectTo(t, "router", router...)
	usual.write(encode(mset...))
	assert.Equal(t, "+OK\r\n", usual.reply())
}
