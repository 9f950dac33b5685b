package main

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/internal/cli"
	"shardkv/internal/cli/console"
	"shardkv/tests/harness/cluster"
)

func runBench(t *testing.T, args string) (string, error) {
	var stdout bytes.Buffer
	out := console.New(&stdout, io.Discard)
	err := bench(out, strings.Fields("--keys 300 --callers 4 --seconds 1 "+args))
	require.NoError(t, out.Flush())
	return stdout.String(), err
}

func TestBenchOnATemporaryCluster(t *testing.T) {
	text, err := runBench(t, "--mix a --placement hash --json")
	require.NoError(t, err)
	var report benchReport
	require.NoError(t, json.Unmarshal([]byte(text), &report))
	require.Len(t, report.Servers, 3)
	assert.Len(t, report.Latencies, 2)
	assert.Positive(t, report.Operations)
	assert.InDelta(t, 1, report.Servers[0].Fraction+report.Servers[1].Fraction+report.Servers[2].Fraction, 0.001)
}

func TestBenchLeavesAClusterAsItWas(t *testing.T) {
	c := cluster.Start(t)
	target := "--controller " + c.Controller.Addr()
	_, err := runBench(t, target)
	require.ErrorIs(t, err, client.ErrNoOwner)

	c.Move(c.AddServer().Addr(), "[0, Z]")
	require.NoError(t, c.Client.Put(t.Context(), "user:000001", "mine"))
	_, err = runBench(t, target+" --prefix user:")
	require.ErrorContains(t, err, `such as "user:000001"`)

	text, err := runBench(t, target+" --mix E")
	require.NoError(t, err)
	assert.Regexp(t, `(?s)0 failed.*scan +\d+.* 100\.0%`, text)
	page, err := c.Client.ScanPage(t.Context(), client.PageRequest{})
	require.NoError(t, err)
	assert.Equal(t, []client.Entry{{Key: "user:000001", Value: "mine"}}, page.Entries)
}

func TestBenchRefusesWrongUsage(t *testing.T) {
	for _, args := range []string{
		"--mix G", "--distribution normal", "--keys 0", "--callers 0", "--value-bytes -1", "--rate -1", "--seconds NaN",
		"--shift-every 1s", "--servers 0", "--controller=", "--controller 1 --servers 2", "extra",
	} {
		_, err := runBench(t, args)
		assert.ErrorAs(t, err, new(cli.UsageError), args)
	}
}
