package protocol

import (
	"encoding/hex"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// goldenFile has the bytes that commit 7781b97 wrote for every kind of message,
// logged command and snapshot record. Peers and data directories hold the same
// bytes, so no line of it may ever change.
//
// A line is a kind's number, a sample's name and the bytes in hex.
const goldenFile = "testdata/version1.golden"

// samples returns the messages of one kind that the golden file records. All the
// switches of a full sample are on, so each also gets a sample of its own: two
// switches that traded places would otherwise go unnoticed.
func samples(t *testing.T, kind reflect.Type) map[string]Message {
	zero, full := reflect.New(kind), reflect.New(kind)
	(&filler{t: t}).fill(full.Elem())
	all := map[string]Message{"zero": zero.Interface().(Message), "full": full.Interface().(Message)}
	for i := range len(switchesOf(full)) {
		sample := reflect.New(kind)
		(&filler{t: t}).fill(sample.Elem())
		switchesOf(sample)[i].SetBool(false)
		all[fmt.Sprint("off", i)] = sample.Interface().(Message)
	}
	return all
}

// switchesOf returns the bools in v. Of a list it takes only the first element.
func switchesOf(v reflect.Value) (switches []reflect.Value) {
	switch v.Kind() {
	case reflect.Bool:
		return []reflect.Value{v}
	case reflect.Pointer:
		return switchesOf(v.Elem())
	case reflect.Slice:
		return switchesOf(v.Index(0))
	case reflect.Struct:
		for i := range v.NumField() {
			if !isTagged(v.Type().Name(), v.Type().Field(i).Name) {
				switches = append(switches, switchesOf(v.Field(i))...)
			}
		}
	}
	return switches
}

func TestReleasedBytesNeverChange(t *testing.T) {
	golden, err := os.ReadFile(goldenFile)
	require.NoError(t, err)
	seen := map[int]bool{}
	for line := range strings.Lines(string(golden)) {
		var number int
		var name string
		var released []byte
		_, err := fmt.Sscanf(line, "%d %s %x", &number, &name, &released)
		require.NoError(t, err)
		require.NotNil(t, kinds[number].goType, "kind %d is gone", number)
		seen[number] = true

		sample := samples(t, kinds[number].goType)[name]
		assert.Equal(t, hex.EncodeToString(released), hex.EncodeToString(Encode(sample)), "%s %T", name, sample)
		decoded, err := Decode(released)
		require.NoError(t, err, "%s %T", name, sample)
		assert.Equal(t, sample, decoded)
	}
	assert.Len(t, seen, 63, "the release has this many kinds")
}

// A value's number is its place in its list of constants, so a list only grows at the end.
func TestReleasedConstantsNeverChange(t *testing.T) {
	assert.Equal(t, []Op{0, 1, 2, 3, 4, 5}, []Op{Put, Append, Delete, Increment, Release, PutEach})
	assert.Equal(t, []Obstacle{0, 1, 2, 3, 4}, []Obstacle{NoObstacle, TooLarge, ConditionFailed, NotInteger, Overflow})
	assert.Equal(t, []Replay{0, 1, 2}, []Replay{FirstTime, OwnRecord, InheritedRecord})
	assert.Equal(t, []Role{0, 1, 2, 3}, []Role{Unreachable, Follower, Candidate, Leader})
	assert.Equal(t, []Code{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11},
		[]Code{Invalid, NotHeld, Stale, Frozen, Busy, NotLeader, Uncertain, WrongCluster, RolledBack, ReadOnly, Expelled, UseBulkLane})
}

// Both ends of a move work these out, and one end may be a released server.
func TestReleasedChecksumsAndTagsNeverChange(t *testing.T) {
	chunk := samples(t, reflect.TypeFor[Chunk]())["full"].(*Chunk)
	assert.Equal(t, Tally{Chunks: 2, Keys: 8, Checksum: 0x1893fdd5}, Tally{}.Add(chunk).Add(chunk))
	assert.Equal(t, uint64(0xdaa66d2c7ddf7446), RequestID{Caller: 7, Seq: 3}.Tag())
}
