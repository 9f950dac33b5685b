//go:build linux && !race

package bulk

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"shardkv/common"
	"shardkv/tests/harness/cluster"
)

var million = flag.Bool("million", false, "send 100,000 and 1,000,000 rows in and out, and compare the memory used")

func TestRowsComeOutIdenticalWhileRangesMove(t *testing.T) {
	if !*million {
		roundTrip(t, 30_000)
		return
	}
	var small, large peaks
	t.Run("100,000", func(t *testing.T) { small = roundTrip(t, 100_000) })
	t.Run("1,000,000", func(t *testing.T) { large = roundTrip(t, 1_000_000) })
	// A map of the keys, or even a list of their hashes, would take more than this.
	const slackKiB = 12 << 10
	assert.Less(t, large.importKiB, small.importKiB+slackKiB)
	assert.Less(t, large.exportKiB, small.exportKiB+slackKiB)
}

type peaks struct{ importKiB, exportKiB int }

// exportLine is row i of so many. The rows are in the keyspace's order.
func exportLine(i, rows int) string {
	return fmt.Sprintf(`{"key": "%c%07d", "value": "é \"%060d\""}`, 'a'+i*26/rows, i, i)
}

func roundTrip(t *testing.T, rows int) (used peaks) {
	f := start(t)
	input, err := os.Create(filepath.Join(t.TempDir(), "rows.jsonl"))
	require.NoError(t, err)
	defer input.Close()
	buffered := bufio.NewWriter(input)
	for i := range rows {
		fmt.Fprintln(buffered, exportLine(i*7919%rows, rows)) // A prime stride spreads each batch over every range.
	}
	require.NoError(t, buffered.Flush())
	moves := f.keepMoving()

	importer := f.kvctl("import", input.Name())
	used.importKiB = f.measure(importer, moves)
	assert.Equal(t, fmt.Sprintf("%d rows imported: %[1]d keys, 0 repeated\n", rows), importer.stdout.String())

	output, err := os.Create(filepath.Join(t.TempDir(), "export.jsonl"))
	require.NoError(t, err)
	defer output.Close()
	exporter := f.kvctl("export")
	exporter.Stdout = &pacedOutput{file: output, moves: moves, ctx: cluster.Context(t)}
	used.exportKiB = f.measure(exporter, moves)

	_, err = output.Seek(0, 0)
	require.NoError(t, err)
	count := 0
	for lines := bufio.NewScanner(output); lines.Scan(); count++ {
		if want := exportLine(count, rows); lines.Text() != want {
			require.Equal(t, want, lines.Text())
		}
	}
	assert.Equal(t, rows, count)
	return used
}

// A pacedOutput holds an export at its first write until two moves have ended,
// so that even a short one sees a whole move.
type pacedOutput struct {
	file    *os.File
	moves   *atomic.Int64
	ctx     context.Context
	started bool
}

func (o *pacedOutput) Write(p []byte) (int, error) {
	for before := o.moves.Load(); !o.started && o.moves.Load() < before+2 && o.ctx.Err() == nil; {
		<-time.After(cluster.Poll)
	}
	o.started = true
	return o.file.Write(p)
}

// keepMoving passes ranges between the servers, one after another, until the test ends.
func (f *fixture) keepMoving() (moves *atomic.Int64) {
	moves = new(atomic.Int64)
	ctx, shards := f.t.Context(), cluster.Shards(f.t, "[A, C], [L, N], [D, F], [O, R], [G, H], [S, V], [I, K], [W, Z]")
	owners := []string{f.last.Addr(), f.first.Addr()}
	move := func(to string, shard common.Shard) error {
		if err := f.Client.Move(ctx, to, shard); err != nil {
			return err
		}
		return f.Client.Wait(ctx)
	}
	var mover errgroup.Group
	mover.Go(func() error {
		for i := 0; ; i++ {
			// The shards' holders alternate, and each round swaps them.
			round := i / len(shards)
			if err := move(owners[(i+round)%2], shards[i%len(shards)]); err != nil {
				return err
			}
			moves.Add(1)
		}
	})
	f.t.Cleanup(func() { assert.ErrorIs(f.t, mover.Wait(), context.Canceled) })
	return moves
}

var peakResident = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// measure runs r while ranges move, and returns its peak resident memory. That
// comes from /proc, since getrusage counts what the child had before its exec.
func (f *fixture) measure(r *run, moves *atomic.Int64) (peakKiB int) {
	began, before := time.Now(), moves.Load()
	require.NoError(f.t, r.Start())
	for {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", r.Process.Pid))
		match := peakResident.FindSubmatch(status)
		if match == nil {
			break // It has exited.
		}
		peakKiB, _ = strconv.Atoi(string(match[1]))
		<-time.After(5 * time.Millisecond)
	}
	r.exits(0)
	if *million {
		assert.Greater(f.t, moves.Load(), before, "no range moved")
	}
	f.t.Logf("%s: %.1f s, peak %.1f MiB, %d moves", r.Args[1], time.Since(began).Seconds(), float64(peakKiB)/1024, moves.Load()-before)
	return peakKiB
}
