package protocol

import (
	"encoding/hex"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These bytes are version 2, as logs and peers have them. Never change them.
func TestTaggedFieldsHaveTheseBytes(t *testing.T) {
	for want, body := range map[string]Body{
		"810802":                              {Message: &Done{}, SenderVersion: 2},
		"be0000070000000000001002":            {Message: &Assignment{Version: Version{Number: 7}, ClusterVersion: 2}},
		"be000007000000000000" + "1806220141": {Message: &Assignment{Version: Version{Number: 7}, Since: 6, Dropped: []string{"A"}}},
		"a90000070000000000" + "10021801":     {Message: &Config{Version: Version{Number: 7}, ClusterVersion: 2, Durable: true}},
		"85" + "080210091801":                 {Message: &Introduction{Cluster: 9, Durable: true}, SenderVersion: 2},
		"85" + "20022a0161":                   {Message: &Introduction{ClusterVersion: 2, Founder: "a"}},
		"ab000000010000" + "1009":             {Message: &Leave{Force: true, UnusedID: 9}},
		"bc00000000000000000000" + "1009":     {Message: &Register{UnusedID: 9}},
		"af070000000000000000001002":          {Message: &Status{Number: 7, ClusterVersion: 2}},
		"94000000000001016b000000001a0105":    {Message: &Chunk{Deleted: []RowID{{"k", 5}}}},
		"9400000002016b017600016b017700000000000000" + "12020009": {
			Message: &Chunk{Rows: []Row{{Key: "k", Value: "v"}, {Key: "k", Value: "w", Column: 9}}},
		},
	} {
		data := body.encode(nil, nil)
		assert.Equal(t, want, hex.EncodeToString(data))
		assert.Len(t, data, body.Size())
		decoded, err := DecodeBody(data)
		require.NoError(t, err)
		assert.Equal(t, body, decoded)
	}
}

func TestOnlyTaggedFieldsThatAreSetNeedVersion2(t *testing.T) {
	assert.EqualValues(t, Version1, NeededVersion(&Chunk{Rows: []Row{{Key: "k"}}}))
	assert.EqualValues(t, Version2, NeededVersion(&Chunk{Rows: []Row{{Key: "k", Column: 1}}}))
}

func TestAFieldOfALaterVersionIsSkipped(t *testing.T) {
	for _, known := range []Message{&Status{Number: 7, ClusterVersion: 2}, &Changed{Number: 7}} {
		data := Body{Message: known, SenderVersion: 3}.encode(nil, nil)
		decoded, err := Decode(append(data, "\x78\x01\x72\x02hi"...)) // fields 15 and 14
		require.NoError(t, err)
		assert.Equal(t, known, decoded)
	}
}

func TestBadTaggedFieldsAreRefused(t *testing.T) {
	withColumn := Encode(&Chunk{Rows: []Row{{Key: "k", Column: 1}}})
	withoutFields := withColumn[: len(withColumn)-3 : len(withColumn)-3]
	for name, data := range map[string][]byte{
		"cut short":              withColumn[:len(withColumn)-1],
		"more columns than rows": append(withoutFields, "\x12\x02\x01\x01"...),
		"a number for bytes":     append(withoutFields, "\x10\x01"...),
	} {
		_, err := Decode(data)
		assert.ErrorIs(t, err, errMalformed, name)
	}
}

func TestTheChecksumCoversColumns(t *testing.T) {
	value, other := &Chunk{Rows: []Row{{Key: "k"}}}, &Chunk{Rows: []Row{{Key: "k", Column: 1}}}
	assert.NotEqual(t, Tally{}.Add(value), Tally{}.Add(other))
}
