package dashboard

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// A stage is a Dashboard of a controller that says what the test tells it to.
type stage struct {
	*Dashboard
	t       *testing.T
	survey  *protocol.Survey
	surveys int
	reply   protocol.Message
	refusal error
	handle  rpc.Handler
}

func newStage(t *testing.T, servers ...string) *stage {
	s := &stage{Dashboard: New(Options{Listen: "Box.example:80"}), t: t, survey: &protocol.Survey{Loads: make([]protocol.Load, len(servers))}}
	for _, name := range servers {
		s.survey.Config.Groups = append(s.survey.Config.Groups, protocol.Group{Name: name})
		s.survey.Status.Servers = append(s.survey.Status.Servers, protocol.ServerStatus{Name: name, State: stateUp})
	}
	s.handle = s.Middleware(func(_ context.Context, request protocol.Message) (protocol.Message, error) {
		if _, asked := request.(*protocol.QuerySurvey); asked {
			s.surveys++
			return s.survey, s.refusal
		}
		return s.reply, s.refusal
	})
	return s
}

func assign(start, end string, server int) protocol.GroupSpan {
	return protocol.GroupSpan{Span: keyspace.Span{Start: start, End: end}, Group: uint64(server)}
}

// pass sends a request through the middleware, and has the controller give reply.
func (s *stage) pass(request, reply protocol.Message) {
	s.reply = reply
	got, err := s.handle(s.t.Context(), request)
	require.Equal(s.t, s.refusal, err)
	require.Equal(s.t, reply, got)
}

func (s *stage) get(target string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	s.ServeHTTP(response, httptest.NewRequest(http.MethodGet, target, nil))
	return response
}

// fetch decodes the answer to a request that meets a fresh snapshot.
func fetch[T view | finding | problem](s *stage, target string, status int) (body T) {
	s.t.Helper()
	s.forget()
	response := s.get(target)
	require.Equal(s.t, status, response.Code, response.Body)
	require.NoError(s.t, json.Unmarshal(response.Body.Bytes(), &body))
	return body
}

func (s *stage) look() view { return fetch[view](s, "/dashboard/view", http.StatusOK) }
