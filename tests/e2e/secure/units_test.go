package secure

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/internal/security/mtls"
	"shardkv/tests/harness/process"
)

// A machine is one of the three in docs/operate/clusters.md. Its root is a directory,
// and its address is on loopback.
type machine struct {
	t     *testing.T
	local *strings.Replacer // from the guide's addresses and paths to the test's
	env   map[string]string
}

func readUnitFile(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(process.ModuleRoot(t), "docs", "operate", "systemd", name))
	require.NoError(t, err)
	return string(text)
}

func newMachine(t *testing.T, host string, shared []string) *machine {
	m := &machine{t: t, env: map[string]string{}}
	m.local = strings.NewReplacer(slices.Concat(shared, []string{"/var/lib/shardkv", t.TempDir()})...)
	for _, setting := range regexp.MustCompile(`(?m)^(\w+)=(.*)$`).FindAllStringSubmatch(readUnitFile(t, "shardkv.env"), -1) {
		m.env[setting[1]] = setting[2]
	}
	require.Contains(t, m.env, "HOST")
	m.env["HOST"] = host
	return m
}

// start runs a unit's ExecStart line.
func (m *machine) start(unit string) *process.Process {
	text := strings.ReplaceAll(readUnitFile(m.t, "shardkv-"+unit+".service"), "\\\n", " ")
	line := regexp.MustCompile(`(?m)^ExecStart=/usr/local/bin/(.*)$`).FindStringSubmatch(text)
	require.NotNil(m.t, line)
	words := strings.Fields(m.local.Replace(os.Expand(line[1], func(name string) string { return m.env[name] })))
	return process.Start(m.t, words[0], words[1:]...)
}

func fetch(t *testing.T, url string) string {
	t.Helper()
	response, err := http.Get(url)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return string(body)
}

// A Go program that panics exits with 2, the status of wrong usage.
func TestTheUnitsRestartAfterAPanic(t *testing.T) {
	for _, unit := range []string{"controller", "server", "router"} {
		text := readUnitFile(t, "shardkv-"+unit+".service")
		assert.Contains(t, text, "\nRestart=on-failure\n")
		assert.NotRegexp(t, "RestartPreventExitStatus|SuccessExitStatus", text)
	}
}

func TestTheUnitsRunAClusterThatMovesKeysAndLosesAMachine(t *testing.T) {
	all := newCerts(t, "127.0.1.1", "127.0.1.2", "127.0.1.3", "127.0.1.4")
	node, asClient := handOut(t, all, all, mtls.Node), "--certs-dir="+handOut(t, all, all, mtls.Client)
	token, acked := filepath.Join(t.TempDir(), "token"), filepath.Join(t.TempDir(), "acked")
	const secret = "the-routers-secret"
	require.NoError(t, os.WriteFile(token, []byte(secret), 0o600))
	shared := []string{"10.0.0.", "127.0.1.", "/etc/shardkv/certs", node, "/etc/shardkv/token", token}
	for _, port := range []string{":13100", ":13101", ":7000", ":6379", ":13180", ":13181"} {
		shared = append(shared, port, strings.TrimPrefix(process.FreeAddress(t), "127.0.0.1"))
	}

	var controller string
	var running []*process.Process
	for i := range 3 {
		m := newMachine(t, fmt.Sprint("10.0.0.", i+1), shared)
		running = append(running, m.start("controller"), m.start("server"), m.start("router"))
		controller = m.local.Replace(m.env["CONTROLLER"])
	}
	var router string
	for _, p := range running {
		router = p.AwaitReady() // The last is the third machine's router.
	}
	process.Run(t, "client", asClient, controller, "balance")
	for _, port := range []string{":13180", ":13181"} {
		url := "http://" + strings.NewReplacer(shared...).Replace("10.0.0.1"+port) + "/metrics"
		assert.Contains(t, fetch(t, url), "shardkv_is_leader")
	}
	through := []string{"--server", router, "--token-file", token, "--acked", acked, asClient}
	process.Run(t, "kvctl", append([]string{"load", "--count=50"}, through...)...)

	fourth := process.Start(t, "server", "127.0.1.4:0", controller, "--certs-dir", node)
	for _, holder := range []string{fourth.AwaitReady(), "shard-a"} {
		process.Run(t, "client", asClient, controller, "move", holder, "0", "Z")
		process.Run(t, "client", asClient, controller, "wait")
	}
	fourth.AwaitStderr(`gave .* to shard-a: 50 keys`)

	for _, p := range running[:3] {
		p.Kill()
	}
	assert.Contains(t, process.Run(t, "kvctl", append([]string{"verify"}, through...)...), "50 found, 0 missing")
	for _, p := range running {
		assert.NotRegexp(t, secret+"|PRIVATE KEY|cannot act as", p.Stdout()+p.Stderr())
	}
}
