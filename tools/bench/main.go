// Bench compares shardkv with Redis Cluster, etcd, nutcracker and its own release.
// It is "make bench", and docs/contribute/benchmarks.md gives its method.
//
// rows.go lists what is compared. A row runs on a stage, which is two deployed
// systems, and takes a sample of each in every round.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path"
	"runtime/pprof"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/pflag"
)

const (
	standardRounds = 5
	smallestScale  = 0.001
	peersVariable  = "SHARDKV_PEERS"
)

type options struct {
	rows                    []string // names or patterns; empty for all
	rounds                  int
	round                   time.Duration
	scale                   float64
	peers, json, cpuProfile string
}

func main() {
	options, err := parseOptions()
	if err != nil {
		fmt.Fprintf(os.Stderr, "error: %v; see make bench ARGS=--help\n", err)
		os.Exit(2)
	}
	b := &bench{options: options, fleet: newFleet()}
	b.exit = b.exitOnce()
	signal.Ignore(syscall.SIGPIPE)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	go func() {
		<-signals
		b.exit(errors.New("interrupted"))
	}()
	b.exit(b.run())
}

// exitOnce returns the only way out of the program. The clients are given no
// context to cancel, as watching one would slow some of them down.
func (b *bench) exitOnce() func(error) {
	var exiting sync.Mutex
	return func(err error) {
		exiting.Lock()
		pprof.StopCPUProfile()
		if err = cmp.Or(err, b.fleet.close()); err != nil {
			fmt.Fprintln(os.Stderr, "error:", err)
			os.Exit(1)
		}
		os.Exit(0)
	}
}

func parseOptions() (o options, err error) {
	flags := pflag.NewFlagSet("bench", pflag.ContinueOnError)
	flags.SortFlags = false
	flags.IntVar(&o.rounds, "rounds", standardRounds, "measure each side `N` times")
	flags.DurationVar(&o.round, "round", time.Second, "the `TIME` for which a rate is measured")
	flags.Float64Var(&o.scale, "scale", 1, "use this `FRACTION` of the keys, to try a row out")
	flags.StringVar(&o.peers, "peers", os.Getenv(peersVariable), "look for Redis, Kvrocks and nutcracker in `DIR` before PATH; or set "+peersVariable)
	flags.StringVar(&o.json, "json", "", "write the figures to `FILE` (default build/bench.json)")
	flags.StringVar(&o.cpuProfile, "cpuprofile", "", "write the driver's CPU profile to `FILE`, tagged with row and side")
	help := flags.BoolP("help", "h", false, "print this help")
	if err := flags.Parse(os.Args[1:]); err != nil {
		return o, err
	}
	var names []string
	list := ""
	for _, stage := range stages() {
		for _, row := range stage.rows {
			names, list = append(names, row.name), list+fmt.Sprintf("  %-17s %s\n", row.name, row.work)
		}
	}
	if *help {
		fmt.Printf("Usage: make bench ARGS=\"[FLAGS] [ROW...]\"\n\nRows, by default all. A ROW may be a pattern, such as 'release-*':\n%s\nFlags:\n%s", list, flags.FlagUsages())
		os.Exit(0)
	}
	for _, pattern := range flags.Args() {
		if !slices.ContainsFunc(names, func(name string) bool { return matches(pattern, name) }) {
			return o, fmt.Errorf("there is no row %q", pattern)
		}
	}
	o.rows = flags.Args()
	return o, o.check()
}

func (o options) check() error {
	switch inRange := o.scale >= smallestScale && o.scale <= 1; {
	case o.rounds < 1:
		return errors.New("--rounds must be at least 1")
	case o.round < 10*time.Millisecond:
		return errors.New("--round must be at least 10ms")
	case !inRange:
		return fmt.Errorf("--scale must be from %v to 1", smallestScale)
	}
	return nil
}

func (o options) wants(r row) bool {
	return len(o.rows) == 0 || slices.ContainsFunc(o.rows, func(pattern string) bool { return matches(pattern, r.name) })
}

func matches(pattern, name string) bool {
	matched, _ := path.Match(pattern, name) // A malformed pattern matches no row, which is reported.
	return matched
}

func (o options) scaled(keys int) int { return int(float64(keys) * o.scale) }
