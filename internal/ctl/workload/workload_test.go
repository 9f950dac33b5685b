package workload

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/client"
)

// A flakyStore refuses every tenth Put.
type flakyStore struct {
	mu     sync.Mutex
	puts   int
	stored []Write
	onPut  func(puts int)
}

func (s *flakyStore) Get(context.Context, string) (string, error) { return "", client.ErrUnavailable }

func (s *flakyStore) Put(_ context.Context, key, value string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.puts++; s.onPut != nil {
		s.onPut(s.puts)
	}
	if s.puts%10 == 0 {
		return client.ErrUnknownOutcome
	}
	s.stored = append(s.stored, Write{key, value})
	return nil
}

func newRecorder(t *testing.T) (*Recorder, string) {
	path := fileWith(t, "")
	recorder, err := OpenRecorder(path)
	require.NoError(t, err)
	t.Cleanup(func() { recorder.Close() })
	return recorder, path
}

func TestLoadStopsAtAFailureAndRecordsOnlyWhatWasAcknowledged(t *testing.T) {
	store := &flakyStore{}
	recorder, path := newRecorder(t)
	recorded, err := Load(t.Context(), store, recorder, 1000)
	require.ErrorIs(t, err, client.ErrUnknownOutcome)
	assert.Len(t, store.stored, recorded)
	assert.ElementsMatch(t, store.stored, writesIn(t, path))
}

func TestProbeCountsRefusalsAndGoesOn(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	store := &flakyStore{onPut: func(puts int) {
		if puts == 30 {
			cancel() // An interrupted attempt is no refusal.
		}
	}}
	recorder, path := newRecorder(t)
	result, err := Probe(ctx, store, recorder, time.Minute)
	require.NoError(t, err)
	assert.Equal(t, 27, result.Acknowledged)
	assert.Equal(t, 2, result.Refused)
	assert.ErrorIs(t, result.FirstRefusal, client.ErrUnknownOutcome)
	assert.Equal(t, store.stored, writesIn(t, path))
}

func TestAnUnreadableKeyIsNotCalledMissing(t *testing.T) {
	_, err := Verify(t.Context(), &flakyStore{}, []Entry{{Write{"apple", "red"}, 2}})
	assert.ErrorIs(t, err, client.ErrUnavailable)
}

func TestAnotherWebServerAcknowledgesNothing(t *testing.T) {
	for _, handler := range []http.Handler{
		http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}),
		http.RedirectHandler("/login", http.StatusFound),
		http.NotFoundHandler(),
	} {
		server := httptest.NewServer(handler)
		router, err := NewRouter(server.URL)
		require.NoError(t, err)
		assert.ErrorContains(t, router.Put(t.Context(), "key", "value"), "check that it is a router")
		server.Close()
	}
}
