package backup

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/common"
	"shardkv/internal/ctl/bulk"
)

var (
	fixtureHeader  = Header{ID: 0x0102030405060708, TakenAt: time.Unix(1_900_000_000, 5)}
	fixtureEntries = []bulk.Entry{
		{Key: "apple", Value: "red"},
		{Key: "Apple"},
		{Key: "\x00\xff日本", Value: strings.Repeat("\r\n", 100)},
		{Key: "session", Value: "s", Deadline: time.Unix(2_000_000_000, 7)},
	}
)

func encode(t testing.TB, header Header, entries []bulk.Entry) []byte {
	var file bytes.Buffer
	w := newWriter(&file, header)
	for _, entry := range entries {
		require.NoError(t, w.add(entry))
	}
	require.NoError(t, w.finish())
	return file.Bytes()
}

func decode(file []byte) (header Header, entries []bulk.Entry, err error) {
	r, err := NewReader(bytes.NewReader(file))
	if err != nil {
		return Header{}, nil, err
	}
	for batch, err := range r.Batches() {
		if err != nil {
			return Header{}, nil, err
		}
		entries = append(entries, batch...)
	}
	return r.Header, entries, nil
}

func readFixture(t testing.TB) []byte {
	file, err := os.ReadFile("testdata/format1.backup")
	require.NoError(t, err)
	return file
}

// If this fails, the change would lock users out of their backups. Never remake the fixture.
func TestFormat1IsStillRead(t *testing.T) {
	header, entries, err := decode(readFixture(t))
	require.NoError(t, err)
	assert.Equal(t, fixtureHeader, header)
	assert.Equal(t, fixtureEntries, entries)
	assert.Equal(t, readFixture(t), encode(t, fixtureHeader, fixtureEntries))
}

func TestEveryCutAndEveryFlippedBitIsRefused(t *testing.T) {
	file := readFixture(t)
	for i := range file {
		_, _, err := decode(file[:i])
		require.Error(t, err, "cut at byte %d", i)
		for bit := range 8 {
			flipped := slices.Clone(file)
			flipped[i] ^= 1 << bit
			_, _, err := decode(flipped)
			require.Error(t, err, "bit %d of byte %d", bit, i)
		}
	}
	_, _, err := decode(append(file, 0))
	require.ErrorContains(t, err, "goes on after its end")
}

func TestOtherFilesAreNamed(t *testing.T) {
	_, _, err := decode(fmt.Appendf(nil, formatLine, format+1))
	assert.ErrorContains(t, err, "use the newer kvctl")
	_, _, err = decode([]byte(`{"key": "apple", "value": "red"}` + "\n"))
	assert.ErrorContains(t, err, "kvctl import")
}

func TestAMissingBlockIsRefused(t *testing.T) {
	entry := bulk.Entry{Key: "k", Value: strings.Repeat("v", blockBytes)}
	const endBytes = 8
	none, one := encode(t, fixtureHeader, nil), encode(t, fixtureHeader, []bulk.Entry{entry})
	two := encode(t, fixtureHeader, []bulk.Entry{entry, entry})
	_, _, err := decode(slices.Concat(two[:len(none)-endBytes], two[len(one)-endBytes:]))
	assert.ErrorContains(t, err, "fails its checksum")
}

func TestTheLargestEntryFitsAtTheEndOfABlock(t *testing.T) {
	entries := []bulk.Entry{
		{Key: "k", Value: strings.Repeat("v", blockBytes-7)},
		{Key: strings.Repeat("k", common.MaxKeyBytes), Value: strings.Repeat("v", common.MaxValueBytes), Deadline: time.Unix(2_000_000_000, 0)},
	}
	_, decoded, err := decode(encode(t, fixtureHeader, entries))
	require.NoError(t, err)
	assert.True(t, slices.Equal(entries, decoded))
}

// A fuzzer cannot guess a checksum, so its input is also tried as a block with a good one.
func FuzzReader(f *testing.F) {
	f.Add(readFixture(f))
	f.Add([]byte("\x01k\x01v\x00\x02ke\x00\x81\x01"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var wrapped bytes.Buffer
		w := newWriter(&wrapped, fixtureHeader)
		w.block = append(w.block, data...)
		require.NoError(t, w.finish())
		for _, file := range [][]byte{data, wrapped.Bytes()} {
			header, entries, err := decode(file)
			if err != nil {
				continue
			}
			_, again, err := decode(encode(t, header, entries))
			require.NoError(t, err)
			require.Equal(t, entries, again)
		}
	})
}
