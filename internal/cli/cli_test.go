package cli

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"shardkv/internal/cli/console"
)

func TestFinish(t *testing.T) {
	for _, test := range []struct {
		err    error
		status int
		stderr string
	}{
		{nil, 0, ""},
		{errAnswered, 0, ""},
		{ErrReported, 1, ""},
		{errors.New("no luck"), 1, "error: no luck\n"},
		{fmt.Errorf("get: %w", UsageError("no key")), 2, "error: get: no key\n"},
	} {
		var stdout, stderr strings.Builder
		out := console.New(&stdout, &stderr)
		out.Line("result")
		assert.Equal(t, test.status, finish(out, test.err), "%v", test.err)
		assert.Equal(t, test.stderr, stderr.String())
		assert.Equal(t, "result\n", stdout.String(), "results are flushed however a program ends")
	}
}
