package load

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/internal/ext"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/store"
)

var everything = []keyspace.Span{{}}

// measure sends the batches every quarter of a second for a whole window.
func measure(m *Meter, held []keyspace.Span, batches ...[]string) (report protocol.Load) {
	for range Window / (250 * time.Millisecond) {
		for _, keys := range batches {
			m.Note(keys)
		}
		time.Sleep(250 * time.Millisecond)
		report = m.Report(keyspace.ByRange, held)
	}
	return report
}

func singly(format string, n int) (batches [][]string) {
	for i := range n {
		batches = append(batches, []string{fmt.Sprintf(format, i)})
	}
	return batches
}

func rateWithin(report protocol.Load, span keyspace.Span) (rate float64) {
	for _, piece := range report.Requests {
		if span.Contains(piece.Start) {
			rate += float64(piece.Rate) / 1000
		}
	}
	return rate
}

func inBubble(t *testing.T, test func(*testing.T, *Meter)) {
	synctest.Test(t, func(t *testing.T) {
		m := &Meter{}
		m.Reset()
		test(t, m)
	})
}

func TestRatesAddUpAndThenFade(t *testing.T) {
	inBubble(t, func(t *testing.T, m *Meter) {
		report := measure(m, everything, singly("key%04d", 5000)...)
		assert.EqualValues(t, 20_000_000, report.Rate)
		assert.InDelta(t, 20_000, rateWithin(report, keyspace.Span{}), 5)
		assert.InEpsilon(t, 10_000, rateWithin(report, keyspace.Span{End: "KEY25"}), 0.2)
		assert.Empty(t, measure(m, everything).Requests)
	})
}

func TestAHotKeyStandsAloneButALargeBatchDoesNot(t *testing.T) {
	inBubble(t, func(t *testing.T, m *Meter) {
		var large []string
		batches := singly("hot%.0d", 1)
		for i := range 2000 {
			large, batches = append(large, fmt.Sprint("key", i)), append(batches, batches[0])
		}
		for _, piece := range measure(m, everything, append(batches, large)...).Requests {
			if piece.Start == "HOT" {
				assert.True(t, piece.Single)
				assert.InEpsilon(t, 8_000_000, piece.Rate, 0.2)
			} else {
				assert.Less(t, piece.Rate, uint64(800_000), piece.Start)
			}
		}
	})
}

func TestNoPieceCrossesTheEdgeOfAHeldSpan(t *testing.T) {
	inBubble(t, func(t *testing.T, m *Meter) {
		held := keyspace.Span{Start: "KEY01!", End: "KEY02!"}
		assert.InDelta(t, 4, rateWithin(measure(m, []keyspace.Span{held}, singly("key%02d", 40)...), held), 0.1)
	})
}

func TestAReportIsBoundedWhateverTheKeys(t *testing.T) {
	inBubble(t, func(t *testing.T, m *Meter) {
		var many []keyspace.Span
		for i := range 5000 {
			many = append(many, keyspace.Span{Start: fmt.Sprintf("%04d", i), End: fmt.Sprintf("%04d~", i)})
		}
		for format, held := range map[string][]keyspace.Span{strings.Repeat("k", 4092) + "%04d": everything, "%04d": many} {
			report := measure(m, held, singly(format, 5000)...)
			require.Greater(t, len(report.Requests), 3, "it can still be split")
			assert.Less(t, len(protocol.Encode(&report)), maxStartBytes+16*maxPieces)
			assert.InDelta(t, 20_000, rateWithin(report, keyspace.Span{}), 5)
		}
	})
}

func TestABoundIsShortAndEndsWithAWholeCharacter(t *testing.T) {
	for _, c := range [][3]string{{"user:1299", "USER:1300", "USER:13"}, {"東京", "東北地方", "東北"}, {"apple", "Apple", ""}, {"a", "a\x80\x80\x80\x80\x80", "a\x80\x80\x80\x80"}} {
		assert.Equal(t, c[2], between(c[0], c[1]))
	}
}

// A largeServer is a host whose store only estimates. A walk of its keys would panic.
type largeServer struct {
	ext.Host
	state largeState
}

type largeState struct {
	ext.State
	source store.Source
}

type largeStore struct {
	store.Source
	parts []store.Part
	err   error
}

func (s largeServer) View(look func(ext.State)) { look(s.state) }

func (largeState) Config() *protocol.Assignment { return &protocol.Assignment{} }
func (largeState) HeldSpans() []keyspace.Span   { return everything }
func (largeState) ChangedIn() uint64            { return 1 }
func (s largeState) Store() store.Source        { return s.source }

func (largeStore) Stats() store.Stats                             { return store.Stats{Keys: 30, Bytes: 3000} }
func (s largeStore) Estimate(keyspace.Span) ([]store.Part, error) { return s.parts, s.err }

func TestALargeStoreIsEstimatedAndNotWalked(t *testing.T) {
	count := func(source largeStore) (*keyCount, error) {
		return (&reporter{host: largeServer{state: largeState{source: source}}}).countKeys()
	}
	var parts []store.Part
	for _, start := range []string{"", "USER:333333", "USER:666667"} {
		parts = append(parts, store.Part{Start: start, Keys: 10, Bytes: 1000})
	}
	counted, err := count(largeStore{parts: parts})
	require.NoError(t, err)
	assert.Equal(t, []protocol.KeyBucket{{Keys: 10, Bytes: 1000}, {Start: "USER:33", Keys: 10, Bytes: 1000}, {Start: "USER:66", Keys: 10, Bytes: 1000}}, counted.buckets)

	_, err = count(largeStore{err: assert.AnError})
	assert.ErrorIs(t, err, assert.AnError)
}

// BenchmarkNote is what measuring adds to each request, reports included.
func BenchmarkNote(b *testing.B) {
	m, batches := &Meter{}, singly("user:%06d", 100_000)
	m.Reset()
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		if m.Note(batches[i%len(batches)]); i%20_000 == 0 {
			m.Report(keyspace.ByRange, everything)
		}
	}
}
