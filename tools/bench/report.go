package main

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

type report struct {
	Date         string            `json:"date"`
	Machine      string            `json:"machine"`
	Versions     map[string]string `json:"versions"`
	Rounds       int               `json:"rounds"`
	RoundSeconds float64           `json:"round_seconds"`
	Scale        float64           `json:"scale"`
	Rows         []rowResult       `json:"rows"`
}

// A rowResult has figures, or else the reason why not. Its pairs are in the order of Sides.
type rowResult struct {
	Name    string       `json:"name"`
	Work    string       `json:"work"`
	Sides   [2]string    `json:"sides"`
	Ways    [2]string    `json:"clients"`
	Figures []comparison `json:"figures,omitempty"`
	Skipped string       `json:"skipped,omitempty"`
	Failed  string       `json:"failed,omitempty"`
}

// A comparison is one figure on both sides. Each round gives a ratio of its own.
type comparison struct {
	Name    string       `json:"name"`
	Unit    string       `json:"unit"`
	Rounds  [2][]float64 `json:"rounds"`
	Medians [2]float64   `json:"medians"`
	Ratio   float64      `json:"median_ratio"`
	Lowest  float64      `json:"lowest_ratio"`
	Highest float64      `json:"highest_ratio"`
}

func newReport(o options) *report {
	return &report{
		Date: time.Now().Format(time.DateOnly), Machine: describeMachine(), Versions: driverVersions(),
		Rounds: o.rounds, RoundSeconds: o.round.Seconds(), Scale: o.scale,
	}
}

func compare(f figure, rounds [][2]figures) comparison {
	c := comparison{Name: f.name, Unit: f.unit}
	var ratios []float64
	for _, round := range rounds {
		first, second := round[0][f], round[1][f]
		c.Rounds[0], c.Rounds[1], ratios = append(c.Rounds[0], first), append(c.Rounds[1], second), append(ratios, first/second)
	}
	c.Medians = [2]float64{median(c.Rounds[0]), median(c.Rounds[1])}
	c.Ratio, c.Lowest, c.Highest = median(ratios), slices.Min(ratios), slices.Max(ratios)
	return c
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func (r rowResult) summary() string {
	switch {
	case r.Skipped != "":
		return r.Name + " was skipped: " + r.Skipped
	case r.Failed != "":
		return r.Name + " FAILED: " + r.Failed
	}
	return fmt.Sprintf("%s: %s, %.2f times", r.Name, r.Figures[0].Name, r.Figures[0].Ratio)
}

func (r *report) writeJSON(to io.Writer) error {
	encoder := json.NewEncoder(to)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}

func (r *report) printTable(to io.Writer) {
	table := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nROW\tFIGURE\tSHARDKV\tOTHER\t\tRATIO\tSPREAD")
	for _, row := range r.Rows {
		for _, c := range row.Figures {
			fmt.Fprintf(table, "%s\t%s, %s\t%s\t%s\t%s\t%.2f\t%.2f-%.2f\n", row.Name, c.Name, c.Unit,
				number(c.Medians[0]), number(c.Medians[1]), row.Sides[1], c.Ratio, c.Lowest, c.Highest)
		}
	}
	fmt.Fprintln(table)
	for _, row := range r.Rows {
		if row.Figures == nil {
			continue
		}
		fmt.Fprintf(table, "%s\t%s", row.Name, row.Work)
		if row.Ways[1] != "" {
			fmt.Fprintf(table, "; %s through %s", row.Sides[1], row.Ways[1])
		}
		fmt.Fprintln(table)
	}
	_ = table.Flush() // the JSON has the figures too
	for _, row := range r.Rows {
		if row.Figures == nil {
			fmt.Fprintln(to, row.summary())
		}
	}
	r.printMethod(to)
}

func (r *report) printMethod(to io.Writer) {
	fmt.Fprintf(to, "\nMedians of %d alternating rounds of %v s. The spread is the lowest and highest ratio in a round.\n", r.Rounds, r.RoundSeconds)
	fmt.Fprintln(to, "The callers of a row share one client, unless the row says otherwise.")
	if r.Versions[release.name] != "" {
		fmt.Fprintln(to, "In a release- row, a rate of calls is measured through each version's own client.")
	}
	if r.Rounds < standardRounds || r.Scale != 1 {
		fmt.Fprintf(to, "This was a trial, at scale %v. Quote only runs of %d rounds or more at scale 1.\n", r.Scale, standardRounds)
	}
	var versions []string
	for _, name := range slices.Sorted(maps.Keys(r.Versions)) {
		versions = append(versions, name+" "+r.Versions[name])
	}
	fmt.Fprintf(to, "%s\n%s, %s\n", strings.Join(versions, ", "), r.Machine, r.Date)
}

// number prints three digits, or all of the whole part.
func number(value float64) string {
	if value < 100 {
		return fmt.Sprintf("%.3g", value)
	}
	return message.NewPrinter(language.English).Sprintf("%.0f", value)
}
