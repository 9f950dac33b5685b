package dashboard

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"shardkv/common"
	"shardkv/internal/protocol"
)

func TestOnlyReadsAndOnlyForItsOwnHost(t *testing.T) {
	site := httptest.NewServer(newStage(t))
	defer site.Close()
	status := func(method, host string) int {
		request, err := http.NewRequestWithContext(t.Context(), method, site.URL+"/dashboard/view", nil)
		require.NoError(t, err)
		request.Host = host
		response, err := site.Client().Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		require.Contains(t, response.Header.Get("Content-Security-Policy"), "default-src 'none'")
		return response.StatusCode
	}
	for _, host := range []string{"localhost:1", "127.0.0.1", "[::1]:80", "box.example:9"} {
		require.Equal(t, http.StatusOK, status(http.MethodGet, host), host)
	}
	for _, host := range []string{"other.example", "localhost.other.example:80", "127.0.0.1.other.example"} {
		require.Equal(t, http.StatusForbidden, status(http.MethodGet, host), host)
	}
	for _, method := range []string{http.MethodPost, http.MethodPut, http.MethodDelete} {
		require.Equal(t, http.StatusMethodNotAllowed, status(method, "localhost"), method)
	}
}

func TestRefusals(t *testing.T) {
	s := newStage(t)
	for _, target := range []string{"/app.js", "/dashboard/", "/dashboard/../http.go"} {
		require.Contains(t, fetch[problem](s, target, http.StatusNotFound).Error, "the dashboard is at /")
	}
	for target, complaint := range map[string]string{
		"view?first=-1":          "first must be a whole number",
		"view?count=99999999999": "count must be a whole number",
		"find":                   "the key is empty",
		"find?key=" + strings.Repeat("k", common.MaxKeyBytes+1): "the key is too long",
	} {
		require.Contains(t, fetch[problem](s, "/dashboard/"+target, http.StatusBadRequest).Error, complaint)
	}
	require.Zero(t, s.surveys)

	s.refusal = &protocol.Refusal{Code: protocol.NotLeader, Reason: "a follows b", Leader: "b"}
	require.Equal(t, problem{"a follows b", "b"}, fetch[problem](s, "/dashboard/view", http.StatusServiceUnavailable))
	s.Dashboard = New(Options{})
	require.Equal(t, "the controller is starting", fetch[problem](s, "/dashboard/view", http.StatusServiceUnavailable).Error)
}

func TestPagesShareASurvey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t)
		for range 10 {
			s.get("/dashboard/view")
		}
		require.Equal(t, 1, s.surveys)
		time.Sleep(minReuse)
		synctest.Wait()
		s.get("/dashboard/view")
		require.Equal(t, 2, s.surveys)
	})
}

func TestALinkToAnotherMemberIsOneThatABrowserCanFollow(t *testing.T) {
	for listening, want := range map[string]string{
		"https://0.0.0.0:80": "https://10.0.0.2:80/", "http://db2:80": "http://db2:80/",
		"http://127.0.0.1:80": "", "file:///page": "", "": "",
	} {
		require.Equal(t, want, reachableURL("10.0.0.2:13100", listening), listening)
	}
}
