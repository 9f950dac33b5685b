package groups

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"shardkv/tests/harness/cluster"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

var duration = flag.Duration("duration", 10*time.Second, "how long BenchmarkElectionsUnderFullLoad keeps up its load")

var failures = []struct {
	name   string
	signal syscall.Signal
}{{"killed", syscall.SIGKILL}, {"stopped", syscall.SIGSTOP}}

// BenchmarkLeader strikes a server's leader once an iteration. A pause is the
// longest that a write and the read of it took together.
func BenchmarkLeader(b *testing.B) {
	for _, failure := range failures {
		b.Run(failure.name, func(b *testing.B) {
			d := deploy(b, 3, 3)
			var pauses samples
			for b.Loop() {
				g, load := d.servers[0], d.startLoad()
				old := d.leader(g)
				old.Signal(failure.signal)
				load.finish()
				pauses.add(load.longest)
				d.revive(g, old, failure.signal)
			}
			pauses.report(b, "pause")
		})
	}
}

// BenchmarkControllersLeader strikes in the middle of a move. Only callers of a
// frozen range notice, so it also reports how long the controller gave no answer.
func BenchmarkControllersLeader(b *testing.B) {
	for _, failure := range failures {
		b.Run(failure.name, func(b *testing.B) {
			d := deploy(b, 3, 3, 3)
			d.addBallast()
			var pauses, outages samples
			for b.Loop() {
				load, old := d.startLoad(), d.leader(d.controller)
				d.beginMove()
				struck := time.Now()
				old.Signal(failure.signal)
				d.leader(d.controller, old)
				outages.add(time.Since(struck))
				d.wait()
				load.finish()
				pauses.add(load.longest)
				d.revive(d.controller, old, failure.signal)
			}
			pauses.report(b, "pause")
			outages.report(b, "outage")
		})
	}
}

// revive brings back a member that was struck, and waits until it has caught up.
func (d *deployment) revive(g *group, m *member, struckBy syscall.Signal) {
	d.leader(g, m)
	if struckBy == syscall.SIGSTOP {
		m.Signal(syscall.SIGCONT)
	} else {
		m.Wait()
		g.start(m)
		m.AwaitReady()
	}
	d.awaitWhole(g)
}

// BenchmarkElectionsUnderFullLoad counts the terms that pass in all groups while
// 64 callers write and read as fast as they can.
func BenchmarkElectionsUnderFullLoad(b *testing.B) {
	d := deploy(b, 3, 3, 3)
	before, value := d.terms(), strings.Repeat("v", 100)
	var calls atomic.Int64
	for b.Loop() {
		end := time.Now().Add(*duration)
		callers, ctx := errgroup.WithContext(b.Context())
		for caller := range 64 {
			callers.Go(func() (err error) {
				for i := 0; err == nil && time.Now().Before(end); i++ {
					err = cluster.PutAndGet(ctx, d.client, fmt.Sprintf("%c-%d-%d", 'a'+i%26, caller, i%1300), value)
					calls.Add(2)
				}
				return err
			})
		}
		require.NoError(b, callers.Wait())
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(d.terms()-before), "elections")
	b.ReportMetric(float64(calls.Load())/b.Elapsed().Seconds(), "calls/s")
}

func (d *deployment) terms() (sum uint64) {
	for _, g := range d.groups() {
		d.leader(g)
		sum += d.statusOf(g).Term
	}
	return sum
}

// samples are one time for each strike.
type samples []time.Duration

func (s *samples) add(sample time.Duration) { *s = append(*s, sample) }

func (s samples) report(b *testing.B, name string) {
	slices.Sort(s)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(s[len(s)/2].Milliseconds()), "median-"+name+"-ms")
	b.ReportMetric(float64(s[len(s)-1].Milliseconds()), "longest-"+name+"-ms")
}
