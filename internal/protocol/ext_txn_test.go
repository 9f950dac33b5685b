package protocol

import (
	"encoding/hex"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/internal/keyspace"
)

// Logs, snapshots and peers have these bytes. Never change them. Within a sample
// no two numbers are alike, so that two fields cannot trade places unnoticed.
func TestTransactionsAndLifetimesHaveTheseBytes(t *testing.T) {
	id, txn := RequestID{Caller: 2, Seq: 3}, Txn{Home: "h", Column: FirstRecordColumn, Stamp: 4}
	keys := []TxnKey{{Key: "k", WasRead: true, Tag: 7, Effect: PutsKeepTime, Value: "v", Lifetime: 8, Stamp: 9}}
	bookmark, figures := Bookmark{List: 2, ChangedIn: 3, Next: 4}, Figures{Locks: 7, Conflicts: 8, Aborts: 9, Clock: 10}
	write := Write{Config: 1, RequestID: id, Keys: []string{"k"}, Values: []string{"v"}}
	write.Lifetime, write.Deadline, write.Now, write.KeepsValue = 5, 6, 7, true
	for _, sample := range []struct {
		want    string
		message Message
	}{
		// These two are the values of rows, and the second is also logged.
		{"f601684004050601", &Lock{Txn: txn, Age: 5, Request: 6, MayWrite: true}},
		{"f201050601016b0100070201760809", &FinishTxn{Config: 1, Tag: 5, At: 6, Keys: keys}},
		// These are logged.
		{"ee0102030168400405060101016b0100070201760809", &LockKeys{Config: 1, RequestID: id, Txn: txn, Age: 5, Now: 6, WantValues: true, Keys: keys}},
		{"f00102030168400405060101016b0100070201760809", &CommitTxn{Config: 1, RequestID: id, Txn: txn, Age: 5, Now: 6, Abandon: true, Keys: keys}},
		{"f4010168400401", &EndTxn{Config: 1, Txn: txn, Forget: true}},
		{"9b0501016b", &ExpireKeys{Now: 5, Keys: []string{"k"}}},
		// These are only sent.
		{"ef0100000000000001684004050106000101760708", &Locked{Decided: &TxnOutcome{}, Txn: txn, Age: 5, Keys: []LockedKey{{Stamp: 6, HasValue: true, Value: "v", Tag: 7, Deadline: 8}}}},
		{"f101040506010700", &TxnOutcome{Committed: true, Stamp: 4, At: 5, Age: 6, Finished: []uint64{7}}},
		{"f3020168400401", &QueryTxn{Config: 2, Txn: txn, KeepAlive: true}},
		{"f502", &TxnStatus{State: Committed}},
		{"920101700141014201014300020304", &Follow{Config: 1, Selection: keyspace.Selection{Prefix: "p", Span: keyspace.Span{Start: "A", End: "B"}}, Spans: []keyspace.Span{{Start: "C"}}, Since: bookmark}},
		{"930102030401016b017605010164", &Followed{Afresh: true, Bookmark: bookmark, Rows: []Row{{Key: "k", Value: "v", Tag: 5}}, Deleted: []string{"d"}}},
		// These are released kinds with tagged fields.
		{"91000000000005001001", &Scan{Limit: 5, ForFollower: true}},
		{"8b0100020300000001016b0101761005180620072801", &write},
		{"f900000000000000000000000000000010051806", &ServerState{Capacity: 5, Stamps: 6}},
		{"8e0000000012016b1a01762201022a0105", &Page{Extra: []Row{{Key: "k", Column: LockColumn, Tag: 5, Value: "v"}}}},
		{"bd00000000000000000000000000000000000000000000180720082809300a", &Poll{Figures: figures}},
		{"bd00000000000000000000000000000000000000000000380140024802", &Poll{Figures: Figures{Bytes: 1, Room: 2, Limit: DiskLimit}}},
		{"ee000000000000000000001005", &LockKeys{Bytes: 5}},
		{"bf000000000000000010051801", &Begin{Bytes: 5, Measured: true}},
		{"af0000000000010000000000000000000000001a01002201002a01003201003a01014201024a0101", &Status{Servers: []ServerStatus{{Figures: Figures{Bytes: 1, Room: 2, Limit: MemoryLimit}}}}},
		{"af0000000000010000000000000000000000001a01072201082a010932010a", &Status{Servers: []ServerStatus{{Figures: figures}}}},
		{"8c020000000000010000000000120300ac02", &Results{Results: []Result{{}, {Found: true, Deadline: 300}}}},
	} {
		data := Encode(sample.message)
		assert.Equal(t, sample.want, hex.EncodeToString(data), "%T", sample.message)
		assert.Len(t, data, Body{Message: sample.message}.Size())
		assert.EqualValues(t, Version2, NeededVersion(sample.message), "%T", sample.message)
		decoded, err := Decode(data)
		require.NoError(t, err)
		assert.Equal(t, sample.message, decoded)
	}
}

func TestStoredConstantsOfTransactionsNeverChange(t *testing.T) {
	assert.Equal(t, []Column{1, 2, 64, 127}, []Column{DeadlineColumn, LockColumn, FirstRecordColumn, LastRecordColumn})
	assert.Equal(t, []Effect{0, 1, 2, 3}, []Effect{NoEffect, Puts, PutsKeepTime, Deletes})
	assert.Equal(t, []TxnState{0, 1, 2}, []TxnState{NoRecord, Pending, Committed})
}

func TestEachFieldOfALifetimeAloneNeedsVersion2(t *testing.T) {
	for _, write := range []*Write{{Lifetime: 1}, {Deadline: 1}, {Now: 1}, {KeepsValue: true}, {Edit: []string{"persist"}}} {
		assert.EqualValues(t, Version2, NeededVersion(write), "%+v", write)
		decoded, err := Decode(Encode(write))
		require.NoError(t, err)
		assert.Equal(t, write, decoded)
	}
	for _, message := range []Message{&Write{}, &Scan{}, &Read{Detailed: true}, &Results{Results: []Result{{Found: true}}}, &ServerState{}} {
		assert.EqualValues(t, Version1, NeededVersion(message), "%T", message)
	}
}

func TestTooFewDeadlinesAreRefused(t *testing.T) {
	data := Encode(&Results{Results: []Result{{Deadline: 1}, {Deadline: 2}}})
	_, err := Decode(append(data[:len(data)-3], 1, 1)) // The list's length, and one deadline.
	assert.ErrorIs(t, err, errMalformed)
}
