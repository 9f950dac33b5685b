package main

import (
	"fmt"
	"strings"

	"shardkv/internal/course/experiment"
)

// The targets of a dynamic controller.
const (
	worstImbalance  = 1.15
	leastThroughput = 0.90 // of a perfect split
)

// imbalanceWindow is in seconds. In a shorter one, chance picks the busiest server.
const imbalanceWindow = 2

// imbalance is taken just before the allowed time since start runs out.
func (r *run) imbalance(start int) float64 {
	return r.between(start+allowed-imbalanceWindow, start+allowed).Imbalance()
}

// throughput is taken from then until the load's next change is due.
func (r *run) throughput(start int) float64 {
	return r.between(start+allowed, start+shiftAt).Throughput() / perfect
}

func (r *run) steadyMoves() uint64 { return r.between(settledAt, len(r.counts)-1).Moves }

// table is in Markdown.
func table(runs []*run) string {
	const row = "| %-10s | %-15s | %14s | %15s | %10s | %15s | %14s |\n"
	var text strings.Builder
	fmt.Fprintf(&text, row, "load", "strategy", "busiest / mean", "after the shift", "throughput", "after the shift", "moves, settled")
	text.WriteString("|---|---|--:|--:|--:|--:|--:|\n")
	for _, r := range runs {
		moves := ""
		if r.strategy == experiment.Dynamic {
			moves = fmt.Sprint(r.steadyMoves())
		}
		fmt.Fprintf(&text, row, r.load, r.strategy,
			fmt.Sprintf("%.2f", r.imbalance(0)), fmt.Sprintf("%.2f", r.imbalance(shiftAt)),
			fmt.Sprintf("%.1f%%", 100*r.throughput(0)), fmt.Sprintf("%.1f%%", 100*r.throughput(shiftAt)), moves)
	}
	return text.String()
}

func misses(runs []*run) (missed []string) {
	for _, r := range runs {
		if r.strategy != experiment.Dynamic {
			continue
		}
		miss := func(format string, figures ...any) {
			missed = append(missed, fmt.Sprintf("under %s load ", r.load)+fmt.Sprintf(format, figures...))
		}
		for _, start := range []int{0, shiftAt} {
			if imbalance := r.imbalance(start); !(imbalance <= worstImbalance) { // or NaN
				miss("the busiest server had %.2f times the mean at %d s", imbalance, start+allowed)
			}
			if throughput := r.throughput(start); throughput < leastThroughput {
				miss("throughput was %.1f%% from %d s", 100*throughput, start+allowed)
			}
		}
		if moves := r.steadyMoves(); moves > 0 {
			miss("%d moves began after %d s", moves, settledAt)
		}
	}
	return missed
}

// details follows the dynamic runs second by second.
func details(runs []*run) string {
	var text strings.Builder
	for _, r := range runs {
		if r.strategy != experiment.Dynamic {
			continue
		}
		fmt.Fprintf(&text, "%s under %s load\n", r.strategy, r.load)
		for second := 1; second < len(r.counts); second++ {
			c := r.between(second-1, second)
			fmt.Fprintf(&text, "%5d s  %4.0f a second, busiest / mean %.2f, %d moves, by server %4d\n", second, c.Throughput(), c.Imbalance(), c.Moves, c.Served)
		}
		text.WriteString(strings.Join(r.decisions, "\n") + "\n\n")
	}
	return text.String()
}
