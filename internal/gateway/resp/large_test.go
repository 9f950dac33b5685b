//go:build !race

package resp

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"shardkv/common"
)

func TestGetsTooLargeForOneMessageAreAllAnswered(t *testing.T) {
	simulateCluster(t, func(t *testing.T, w world) {
		const keys = "abcd" // With their keys, four of the largest values are too much.
		value := strings.Repeat("x", common.MaxValueBytes)
		for _, key := range keys {
			require.NoError(t, w.direct.Put(t.Context(), string(key), value))
		}
		w.send("GET a\nGET b\nGET c\nGET d\n")
		for range keys {
			w.expect(fmt.Sprintf("$%d\r\n", len(value)))
			_, err := io.CopyN(io.Discard, w.conn, int64(len(value)))
			require.NoError(t, err)
			w.expect("\r\n")
		}
	})
}
