package net

import (
	"bufio"
	"bytes"
	"io"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func allocatedBy(work func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

func TestABodyGrowsOnlyWithWhatHasArrived(t *testing.T) {
	for _, arrived := range []int{0, smallFrameBytes, 1 << 20} {
		r := strings.NewReader(strings.Repeat("x", arrived))
		allocated := allocatedBy(func() {
			_, err := readBody(r, nil, maxFrameBytes)
			assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
		})
		assert.Less(t, allocated, 6*arrived+2*smallFrameBytes)
	}
}

// The frame of a largest value is just past a power of two.
func TestABodyIsNotAllocatedTwice(t *testing.T) {
	sent := bytes.Repeat([]byte("0123456789"), 4<<20/10+10)
	allocated := allocatedBy(func() {
		body, err := readBody(bytes.NewReader(sent), nil, len(sent))
		assert.NoError(t, err)
		assert.True(t, bytes.Equal(sent, body))
	})
	assert.Less(t, allocated, len(sent)*3/2)
}

func FuzzReadFrames(f *testing.F) {
	for _, stream := range []string{
		"", header(0), header(2) + "hi" + header(3) + "you", header(5) + "hi", header(1)[:7],
		header(maxFrameBytes), header(maxFrameBytes + 1), "GET / HTTP/1.1\r\n",
	} {
		f.Add(stream)
	}
	f.Fuzz(func(t *testing.T, stream string) {
		r := bufio.NewReader(iotest.HalfReader(strings.NewReader(stream)))
		var rewritten strings.Builder
		w := bufio.NewWriter(&rewritten)
		read, err := readFrame(r)
		for ; err == nil; read, err = readFrame(r) {
			writeFrame(w, read)
		}
		require.NoError(t, w.Flush())
		require.True(t, strings.HasPrefix(stream, rewritten.String()), "the frames that were read are not those that were sent")
		// Only a stream that ends between frames may pass for a peer hanging up.
		require.Equal(t, rewritten.Len() == len(stream), hungUp(err), "%v", err)
	})
}

func readFrame(r *bufio.Reader) (frame, error) {
	id, size, err := readHeader(r)
	if err != nil {
		return frame{}, err
	}
	body, err := readBody(r, nil, size)
	return frame{id, text(body), len(body)}, err
}
