package metrics

import (
	"context"
	"io"
	"log/slog"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"shardkv/internal/cli/console"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

func get(m *Member, path string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	m.Routes().ServeHTTP(w, httptest.NewRequest("GET", path, nil))
	return w
}

// member answers as a server in the given condition, and holds no key.
func member(event protocol.Event, serving bool) rpc.Handler {
	return func(_ context.Context, request protocol.Message) (protocol.Message, error) {
		switch request.(type) {
		case *protocol.Inspect:
			return &protocol.MemberStats{Name: "a", Serving: serving}, nil
		case *protocol.Watch:
			return &event, nil
		}
		return nil, protocol.Refuse(protocol.NotHeld, "it is elsewhere")
	}
}

func TestHealthTellsAProbe(t *testing.T) {
	m := NewMember(Server)
	for _, c := range []struct {
		handler rpc.Handler
		code    int
		body    string
	}{
		{nil, 503, `{"status":"starting","role":"","term":0,"leader":""}`},
		{member(protocol.Event{Term: 2, Role: protocol.Candidate, ReadOnly: true}, true), 503, `{"status":"leaderless","name":"a","role":"candidate","term":2,"leader":""}`},
		{member(protocol.Event{Term: 3, Role: protocol.Follower, Leader: "b:1", ReadOnly: true}, true), 200, `{"status":"ok","name":"a","role":"follower","term":3,"leader":"b:1"}`},
		{member(protocol.Event{Term: 4, Role: protocol.Leader, Leader: "a:1"}, false), 503, `{"status":"waiting","name":"a","role":"leader","term":4,"leader":"a:1"}`},
		{member(protocol.Event{Term: 4, Role: protocol.Leader, Leader: "a:1", ReadOnly: true}, true), 503, `{"status":"read-only","name":"a","role":"leader","term":4,"leader":"a:1"}`},
	} {
		if c.handler != nil {
			m.Around(c.handler)
		}
		w := get(m, HealthPath)
		assert.Equal(t, c.code, w.Code, c.body)
		assert.JSONEq(t, c.body, w.Body.String())
		assert.Equal(t, 200, get(m, Path).Code)
	}
}

func TestRefusalsAreCounted(t *testing.T) {
	m := NewMember(Server)
	handle := m.Around(member(protocol.Event{}, true))
	for _, request := range []protocol.Message{&protocol.Read{}, &protocol.Read{}, &protocol.Join{}} {
		_, err := handle(t.Context(), request)
		assert.True(t, protocol.Refused(err, protocol.NotHeld))
	}
	scraped := get(m, Path).Body.String()
	assert.Contains(t, scraped, `shardkv_requests_total{kind="read",outcome="redirected"} 2`)
	assert.Contains(t, scraped, `shardkv_requests_total{kind="other",outcome="redirected"} 1`)
}

func TestABatchCountsAsItsCallsUnlessTheyWillComeAgain(t *testing.T) {
	m, batch := NewMember(Server), &protocol.Read{Batched: true, Keys: []string{"a", "b", "c"}}
	for _, outcome := range []error{nil, protocol.Refuse(protocol.Frozen, "")} {
		_, err := m.Around(func(context.Context, protocol.Message) (protocol.Message, error) { return nil, outcome })(t.Context(), batch)
		assert.Equal(t, outcome, err)
	}
	m.Around(member(protocol.Event{}, true))
	scraped := get(m, Path).Body.String()
	assert.Contains(t, scraped, `shardkv_requests_total{kind="read",outcome="ok"} 3`)
	assert.Contains(t, scraped, `shardkv_requests_total{kind="read",outcome="unavailable"} 0`)
}

// meteredRead has a nil context, so that the middleware cannot use one.
func meteredRead() func() {
	var ctx context.Context
	handle := NewMember(Server).Around(func(context.Context, protocol.Message) (protocol.Message, error) { return nil, nil })
	request := &protocol.Read{}
	return func() { _, _ = handle(ctx, request) }
}

func TestMeteringAllocatesNothing(t *testing.T) {
	assert.Zero(t, testing.AllocsPerRun(100, meteredRead()))
}

func BenchmarkMetering(b *testing.B) {
	for read := meteredRead(); b.Loop(); {
		read()
	}
}

func TestAFailedDiskIsNamed(t *testing.T) {
	for _, program := range []Program{Server, Controller} {
		m := NewMember(program)
		m.Around(member(protocol.Event{Term: 3, Role: protocol.Follower, ReadOnly: true}, true))
		assert.Contains(t, get(m, Path).Body.String(), "shardkv_disk_failed 0")

		m.Watch(slog.New(slog.NewTextHandler(t.Output(), nil))).Error("no space left", "event", "disk-failed")
		assert.Contains(t, get(m, Path).Body.String(), "shardkv_disk_failed 1")
		w := get(m, HealthPath)
		assert.Equal(t, 503, w.Code)
		assert.JSONEq(t, `{"status":"read-only","name":"a","role":"follower","term":3,"leader":"","detail":"no space left"}`, w.Body.String())
	}
}

func TestDroppedLogLinesAreCounted(t *testing.T) {
	unread, stderr := io.Pipe()
	defer unread.Close()
	logger := console.New(io.Discard, stderr).Logger(false).With("member", "a")
	m, router := NewMember(Server), NewRouter(logger)
	m.Watch(logger)
	assert.Contains(t, get(m, Path).Body.String(), "\nshardkv_log_lines_dropped_total 0\n")

	for range 10 {
		logger.Info(strings.Repeat(".", 600<<10)) // Two of these are more than the log keeps.
	}
	fromRouter := httptest.NewRecorder()
	router.ServeHTTP(fromRouter, httptest.NewRequest("GET", Path, nil))
	for _, scraped := range []*httptest.ResponseRecorder{get(m, Path), fromRouter} {
		// One line is kept, and another may be on its way to the pipe.
		assert.Regexp(t, `\nshardkv_log_lines_dropped_total [89]\n`, scraped.Body.String())
	}
}

func TestFiguresOfTransactionsAreShown(t *testing.T) {
	m, rest := NewMember(Server), member(protocol.Event{}, true)
	m.Around(func(ctx context.Context, request protocol.Message) (protocol.Message, error) {
		if _, isInspect := request.(*protocol.Inspect); isInspect {
			return &protocol.MemberStats{Figures: protocol.Figures{Locks: 1, Conflicts: 2, Aborts: 3}}, nil
		}
		return rest(ctx, request)
	})
	scraped := get(m, Path).Body.String()
	for _, line := range []string{"shardkv_locks 1", "shardkv_transaction_conflicts_total 2", "shardkv_transaction_aborts_total 3"} {
		assert.Contains(t, scraped, "\n"+line+"\n")
	}
}
