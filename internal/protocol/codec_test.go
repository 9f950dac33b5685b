package protocol

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/internal/keyspace"
)

// examples returns one message of each kind, in which no field is zero.
func examples(t testing.TB) []Message {
	var messages []Message
	for _, kind := range kinds {
		if kind.goType != nil {
			message := reflect.New(kind.goType)
			(&filler{t: t}).fill(message.Elem())
			messages = append(messages, message.Interface().(Message))
		}
	}
	return messages
}

// A filler gives each field a value of its own, as far as the decoder allows.
type filler struct {
	t     testing.TB
	count uint64
}

func (f *filler) fill(v reflect.Value) {
	switch v.Kind() {
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Uint8: // an enumeration
		v.SetUint(1)
	case reflect.Uint64:
		f.count++
		v.SetUint(math.MaxUint64>>(f.count%57) - f.count%100)
	case reflect.String:
		f.count++
		// They ascend and have no lower case, so any two make a span.
		v.SetString(fmt.Sprintf("%04d\x00\xff", f.count))
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		f.fill(v.Index(0))
		f.fill(v.Index(1))
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		f.fill(v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			if !isTagged(v.Type().Name(), v.Type().Field(i).Name) {
				f.fill(v.Field(i))
			}
		}
		if assignment, ok := v.Addr().Interface().(*GroupSpan); ok {
			assignment.Group = 1 // It indexes a list of two.
		}
		if write, ok := v.Addr().Interface().(*Write); ok {
			write.Op = PutEach // No other has RequestIDs.
		}
	default:
		f.t.Fatalf("teach fill to make a %s", v.Type())
	}
}

func TestEveryFieldOfEveryKindSurvives(t *testing.T) {
	for _, full := range examples(t) {
		kind := reflect.TypeOf(full).Elem()
		t.Run(kind.Name(), func(t *testing.T) {
			for _, message := range []Message{full, reflect.New(kind).Interface().(Message)} {
				data := Encode(message)
				assert.Equal(t, data, streamed(t, message))
				assert.Len(t, data, Body{Message: message}.Size())
				decoded, err := Decode(data)
				require.NoError(t, err)
				clear(data) // The message must share no memory with it.
				assert.Equal(t, message, decoded)
			}
		})
	}
}

func streamed(t *testing.T, message Message) []byte {
	var buffer bytes.Buffer
	w := bufio.NewWriter(&buffer)
	Body{Message: message}.Encode(w)
	require.NoError(t, w.Flush())
	return buffer.Bytes()
}

func TestAMessageCutShortOrPaddedIsRefused(t *testing.T) {
	for _, message := range examples(t) {
		if NeededVersion(message) > Version1 {
			continue // Tagged fields may be left out, and the frame's length guards them.
		}
		data := Encode(message)
		for length := range data {
			_, err := Decode(data[:length])
			require.ErrorIs(t, err, errMalformed, "%d bytes of a %T", length, message)
		}
		_, err := Decode(append(data, 0))
		require.ErrorIs(t, err, errMalformed, "%T", message)
	}
}

// The rest of the program indexes and switches on these without looking again.
func TestImpossibleValuesAreRefused(t *testing.T) {
	for name, data := range map[string][]byte{
		"kind zero":                  {0},
		"unknown kind":               {255},
		"number past 64 bits":        append(Encode(&Changed{})[:1], "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x02"...),
		"unknown operation":          Encode(&Write{Op: 200}),
		"reversed span":              Encode(&Move{Spans: []keyspace.Span{{Start: "B", End: "A"}}}),
		"lower-case span":            Encode(&Move{Spans: []keyspace.Span{{Start: "a"}}}),
		"shard of no group":          Encode(&Config{Shards: []GroupSpan{{}}}),
		"holding of no group":        Encode(&Config{Groups: []Group{{}}, Holdings: []GroupSpan{{Group: 1}}}),
		"dedup record lacks results": Encode(&Chunk{DedupRecords: []DedupRecord{{Keys: []string{"k"}}}}),
	} {
		_, err := Decode(data)
		assert.ErrorIs(t, err, errMalformed, name)
	}
}

func TestAListIsNotAllocatedOnTheWordOfItsLength(t *testing.T) {
	// A Status with no servers, then a million moves of which the first is junk.
	data := binary.AppendUvarint(Encode(&Status{})[:3], maxList)
	data = append(data, bytes.Repeat([]byte{0xff}, maxList)...)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := Decode(data)
	runtime.ReadMemStats(&after)
	require.ErrorIs(t, err, errMalformed)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(len(data)))
}

// Such garbage would cost a move's sender one collection of its whole store after another.
func TestStreamingRowsDoesNotCopyThem(t *testing.T) {
	for _, valueBytes := range []int{0, 7, 100, 5000} {
		row := Row{Key: "user:00000012345", Value: strings.Repeat("v", valueBytes), Tag: math.MaxUint64}
		chunk := &Chunk{Rows: slices.Repeat([]Row{row}, 5000)}
		require.Equal(t, Encode(chunk), streamed(t, chunk))

		w := bufio.NewWriter(io.Discard)
		allocations := testing.AllocsPerRun(10, func() { Body{Message: chunk}.Encode(w) })
		assert.Less(t, allocations, 5.0, "with values of %d bytes", valueBytes)
	}
}

func TestLongListsSurvive(t *testing.T) {
	for _, length := range []int{trustedList, trustedList + 1, 5 * trustedList} {
		read := &Read{}
		for i := range length {
			read.Keys = append(read.Keys, fmt.Sprint(i))
		}
		decoded, err := Decode(Encode(read))
		require.NoError(t, err)
		assert.Equal(t, read, decoded)
	}
}

func FuzzDecode(f *testing.F) {
	for _, message := range examples(f) {
		f.Add(Encode(message))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		message, err := Decode(data)
		if err != nil {
			require.ErrorIs(t, err, errMalformed)
			return
		}
		again, err := Decode(Encode(message))
		require.NoError(t, err)
		require.Equal(t, message, again)
	})
}

// isTagged names the tagged fields of released kinds, which version_test.go covers.
func isTagged(kind, field string) bool {
	return kind != "Txn" && kind != "Follow" && slices.Contains([]string{"Column", "ClusterVersion", "Since", "Dropped", "UnusedID", "FilesDeleted", "ForFollower", "Capacity", "AcceptsChanges"}, field) ||
		kind == "Begin" && (field == "Bytes" || field == "Measured") || kind == "LockKeys" && field == "Bytes" ||
		field == "Figures" || field == "Dashboard" || kind == "Page" && field == "Extra" ||
		field == "Learners" || field == "ControllerMembers" ||
		kind == "Config" && field == "Durable" || kind == "MemberInfo" && field == "Settings" ||
		kind == "Write" && slices.Contains([]string{"Lifetime", "Deadline", "Now", "KeepsValue", "Edit"}, field) ||
		kind == "Read" && field == "Detailed" || kind == "Result" && field == "Deadline" || kind == "ServerState" && field == "Stamps"
}

func TestOnlyALargeMessageIsPointedInto(t *testing.T) {
	pointsInto := func(decode func([]byte) (Body, error), sizes ...int) bool {
		write := &Write{}
		for _, size := range sizes {
			write.Values = append(write.Values, strings.Repeat("v", size))
		}
		data := Encode(write)
		body, err := decode(data)
		require.NoError(t, err)
		require.Equal(t, write, body.Message)
		clear(data)
		return body.Message.(*Write).Values[0] != write.Values[0]
	}
	assert.False(t, pointsInto(DecodeBody, 16<<10), "the buffer of a connection is used again")
	assert.True(t, pointsInto(DecodeBody, BulkBytes))
	assert.False(t, pointsInto(DecodeBody, BulkBytes, BulkBytes), "one value would keep the other alive")
	assert.False(t, pointsInto(func(data []byte) (Body, error) {
		m, err := Decode(data)
		return Body{Message: m}, err
	}, BulkBytes))
}
