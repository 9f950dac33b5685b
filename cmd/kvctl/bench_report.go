package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"text/tabwriter"

	"shardkv/internal/cli/console"
	"shardkv/internal/ctl/ycsb"
)

type benchReport struct {
	ycsb.Workload
	ShiftSeconds float64 `json:"shift_every_seconds,omitempty"`
	ycsb.Result
	Servers   []ycsb.Share `json:"servers"`
	Imbalance float64      `json:"busiest_over_mean"`
}

func newBenchReport(workload ycsb.Workload, result ycsb.Result, shares []ycsb.Share) benchReport {
	report := benchReport{Workload: workload, Result: result, Servers: shares, Imbalance: ycsb.Imbalance(shares)}
	if workload.Distribution == ycsb.Shifting {
		report.ShiftSeconds = workload.ShiftEvery.Seconds()
	}
	return report
}

func (r benchReport) printJSON(out *console.Console) error {
	text, err := json.MarshalIndent(r, "", "  ")
	out.Lines(string(text))
	return err
}

func (r benchReport) printTable(out *console.Console) {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	distribution := string(r.Distribution)
	if r.Distribution == ycsb.Shifting {
		distribution += " every " + r.ShiftEvery.String()
	}
	fmt.Fprintf(table, "mix %s, %s, %d keys, %d-byte values, %d callers, seed %d\n", r.Mix, distribution, r.Keys, r.ValueBytes, r.Callers, r.Seed)
	fmt.Fprintf(table, "%.0f operations a second: %d in %.1f s, %d failed\n", r.PerSecond, r.Operations, r.Seconds, r.Failed)

	fmt.Fprintln(table, "\nOPERATION\tCOUNT\tP50 MS\tP95 MS\tP99 MS\tP99.9 MS\tMAX MS")
	for _, l := range r.Latencies {
		fmt.Fprintf(table, "%s\t%d\t%.3f\t%.3f\t%.3f\t%.3f\t%.3f\n", l.Operation, l.Count, l.P50, l.P95, l.P99, l.P999, l.Max)
	}
	if len(r.Servers) > 0 {
		fmt.Fprintln(table, "\nSERVER\tREQUESTS\tSHARE")
		for _, share := range r.Servers {
			fmt.Fprintf(table, "%s\t%d\t%.1f%%\n", console.Escape(share.Server), share.Requests, 100*share.Fraction)
		}
		fmt.Fprintf(table, "\nthe busiest server has %.2f times the mean\n", r.Imbalance)
	}
	_ = table.Flush() // a Builder never fails
	out.Lines(text.String())
}
