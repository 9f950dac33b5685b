// Package monitoring tests what the real programs tell Prometheus, a probe and
// a log collector.
package monitoring

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/tests/harness/cluster"
	"shardkv/tests/harness/process"
)

// A program is a process that logs JSON and serves HTTP.
type program struct {
	*process.Process
	t         *testing.T
	addr, url string
}

func startMember(t *testing.T, name string, args ...string) *program {
	return &program{t: t, Process: process.Start(t, name, append(args, "--http", "0", "--log-format", "json")...)}
}

func (p *program) ready() *program {
	p.addr, p.url = p.AwaitReady(), p.AwaitStdout(`HTTP on: (\S+)\n`)[1]
	return p
}

func (p *program) get(path string) (status int, body string) {
	p.t.Helper()
	response, err := (&http.Client{Timeout: cluster.Timeout}).Get(p.url + path)
	require.NoError(p.t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	require.NoError(p.t, err)
	return response.StatusCode, string(content)
}

// metric returns the value of a series, which must exist.
func (p *program) metric(series string) float64 {
	p.t.Helper()
	_, scraped := p.get("/metrics")
	match := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(series) + ` (\S+)$`).FindStringSubmatch(scraped)
	require.NotNil(p.t, match, series)
	value, err := strconv.ParseFloat(match[1], 64)
	require.NoError(p.t, err)
	return value
}

func (p *program) awaitMetric(series string, want float64) {
	p.t.Helper()
	cluster.Await(p.t, series, func() bool { return p.metric(series) == want })
}

type health struct {
	Status, Role, Leader string
	Term                 int
}

func (p *program) health() (status int, h health) {
	status, body := p.get("/healthz")
	require.NoError(p.t, json.Unmarshal([]byte(body), &h))
	return status, h
}

type record struct {
	Time, Msg, Event, To, Member string
	Keys                         int
	Frozen                       float64 `json:"frozen_seconds"`
}

// awaitEvent returns the first such record, and checks that every line is one.
func (p *program) awaitEvent(event string) (first record) {
	p.t.Helper()
	p.AwaitStderr(`"event":"` + event + `".*\n`)
	for _, line := range slices.Backward(slices.Collect(strings.Lines(p.Stderr()))) {
		var r record
		require.NoError(p.t, json.Unmarshal([]byte(line), &r), line)
		require.NotContains(p.t, []string{r.Time, r.Msg, r.Event}, "", line)
		if r.Event == event {
			first = r
		}
	}
	return first
}

func TestAMoveShowsEverywhere(t *testing.T) {
	controller := startMember(t, "shardcontroller", "0").ready()
	from := startMember(t, "server", "0", controller.addr, "--poll", "20ms").ready()
	to := startMember(t, "server", "0", controller.addr, "--poll", "20ms").ready()
	router := &program{t: t, Process: process.Start(t, "router", "--controller", controller.addr, "--listen", "0", "--resp", "0", "--log-format", "json")}
	router.url = "http://" + router.AwaitReady()

	ctx, kv := cluster.Context(t), cluster.Dial(t, controller.addr)
	require.NoError(t, kv.Move(ctx, from.addr, cluster.Shards(t, "[0, Z]")...))
	require.NoError(t, kv.MultiPut(ctx, []string{"ant", "bee", "zebra"}, []string{"1", "2", "3"}))
	require.NoError(t, kv.Move(ctx, to.addr, cluster.Shards(t, "[A, B]")...))
	require.NoError(t, kv.Wait(ctx))
	_, value := router.get("/v1/keys/ant")
	require.Equal(t, "1", value)

	from.awaitMetric(`shardkv_moves_total{outcome="sent"}`, 1)
	from.awaitMetric(`shardkv_keys`, 1)
	to.awaitMetric(`shardkv_moves_total{outcome="received"}`, 1)
	router.awaitMetric(`shardkv_router_requests_total{kind="get",outcome="ok",protocol="http"}`, 1)
	assert.Equal(t, 1.0, from.metric(`shardkv_requests_total{kind="write",outcome="ok"}`))
	assert.Equal(t, 1.0, to.metric(`shardkv_requests_total{kind="read",outcome="ok"}`))
	assert.Equal(t, 2.0, to.metric(`shardkv_keys`))
	assert.Equal(t, float64(len("ant1bee2")), to.metric(`shardkv_stored_bytes`))
	assert.Equal(t, 2.0, controller.metric(`shardkv_servers`))

	sent := from.awaitEvent("move-sent")
	assert.Equal(t, []any{to.addr, 2}, []any{sent.To, sent.Keys})
	assert.Positive(t, sent.Frozen)
	assert.Equal(t, sent.Frozen, from.metric(`shardkv_move_freeze_seconds_sum`))
	controller.awaitEvent("config")

	checkTheManual(t, map[string]*program{"router": router, "server": from, "controller": controller})
	router.Signal(os.Interrupt)
	router.awaitEvent("draining")
}

// checkTheManual compares its table with what each program serves.
func checkTheManual(t *testing.T, programs map[string]*program) {
	manual, err := os.ReadFile(filepath.Join(process.ModuleRoot(t), "docs", "operate", "monitoring.md"))
	require.NoError(t, err)
	for name, p := range programs {
		documented, served := map[string]bool{}, map[string]bool{}
		for _, row := range regexp.MustCompile("(?m)^\\| (`shardkv_[^|]+) \\| (\\w+) \\| ([^|]+) \\|").FindAllStringSubmatch(string(manual), -1) {
			if strings.Contains(row[3], name) {
				for metric := range strings.SplitSeq(row[1], ", ") {
					documented[strings.Trim(metric, "`")+" "+row[2]] = true
				}
			}
		}
		_, scraped := p.get("/metrics")
		for _, family := range regexp.MustCompile(`# TYPE (shardkv_.*)`).FindAllStringSubmatch(scraped, -1) {
			served[family[1]] = true
		}
		assert.NotEmpty(t, served, name)
		assert.Equal(t, slices.Sorted(maps.Keys(served)), slices.Sorted(maps.Keys(documented)), name)
		assert.Positive(t, p.metric("go_goroutines"))
	}
}

func TestAnElectionShows(t *testing.T) {
	addrs := []string{process.FreeAddress(t), process.FreeAddress(t), process.FreeAddress(t)}
	members := map[string]*program{}
	for _, addr := range addrs {
		members[addr] = startMember(t, "shardcontroller", addr, "--data-dir", t.TempDir(), "--members", strings.Join(addrs, ","))
	}
	// agreed waits until all are healthy under one of themselves, and returns it.
	agreed := func() (leader *program) {
		cluster.Await(t, "a leader", func() bool {
			leaders := map[string]bool{}
			for _, m := range members {
				_, h := m.ready().health()
				leaders[h.Leader], leader = true, members[h.Leader]
			}
			return len(leaders) == 1 && leader != nil
		})
		return leader
	}
	// A new group can lose its founder only once the others have its first snapshot.
	for _, m := range members {
		cluster.Await(t, "the first config", func() bool { return m.ready().metric("shardkv_config_number") > 0 })
	}
	old := agreed()
	_, before := old.health()
	old.Kill()
	delete(members, old.addr)

	leader := agreed()
	status, after := leader.health()
	assert.Equal(t, 200, status)
	assert.Equal(t, "leader", after.Role)
	assert.Greater(t, after.Term, before.Term)
	leader.awaitEvent("elected")
	assert.Positive(t, leader.metric("shardkv_elections_won_total"))
	assert.Equal(t, 1.0, leader.metric("shardkv_is_leader"))

	leader.Kill()
	delete(members, leader.addr)
	for _, last := range members {
		last.awaitMetric("shardkv_has_leader", 0)
		status, h := last.health()
		assert.Equal(t, []any{503, "leaderless"}, []any{status, h.Status})
		assert.GreaterOrEqual(t, last.metric("shardkv_leader_changes_total"), 2.0)
	}
}

func TestAServerWithoutItsControllerIsNotReady(t *testing.T) {
	addr := process.FreeAddress(t)
	server := &program{t: t, url: "http://" + addr, Process: process.Start(t, "server", "0", process.FreeAddress(t), "--http", addr, "--log-format", "json")}
	server.awaitEvent("controller-unreachable")
	status, h := server.health()
	assert.Equal(t, []any{503, "waiting"}, []any{status, h.Status})

	second := &program{t: t, Process: process.Start(t, "server", "0", "--http", addr, "--log-format", "json")}
	assert.Equal(t, 1, second.Wait())
	assert.Contains(t, second.awaitEvent("error").Msg, "address already in use")
}

func TestUpSaysWhoseEachRecordIs(t *testing.T) {
	up := &program{t: t, Process: process.Start(t, "kvctl", "up", "--serve", "--port", "0", "--log-format", "json")}
	kv := cluster.Dial(t, up.AwaitStdout(`Shardcontroller on: (\S+)\n`)[1])
	server := up.AwaitStdout(`Server on: (\S+)\n`)[1]
	require.NoError(t, kv.Move(cluster.Context(t), server, cluster.Shards(t, "[0, Z]")...))
	assert.NotEmpty(t, up.awaitEvent("move-sent").Member)
}
