package sandbox

// This file draws the keyspace. A picture has a row for each server, so it needs no colour.

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"shardkv/internal/balance/balancer"
	"shardkv/internal/ctl/local"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

const (
	// Alphabet heads the columns of the whole keyspace: a key's first character.
	Alphabet    = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	ringColumns = 50
	// A store is shown as its keys and values while they take no more room than this.
	contentsWidth = 26

	surveyTimeout = 10 * time.Second
)

// A Row is one line of a picture.
type Row struct{ Name, Strip, Remark string }

// Lines returns the rows, with their strips lined up.
func Lines(rows []Row) []string {
	width := 0
	for _, r := range rows {
		width = max(width, len(r.Name))
	}
	lines := make([]string, len(rows))
	for i, r := range rows {
		lines[i] = strings.TrimRight(fmt.Sprintf("%-*s  %s  %s", width, r.Name, r.Strip, r.Remark), " ")
	}
	return lines
}

// legend explains each mark of a strip.
var legend = []struct{ mark, meaning string }{
	{"#", "owned and held"},
	{"o", "owned, but the keys have yet to arrive"},
	{"h", "still held, but owned by another server or by none"},
	{"+", "only some of the keys that start with that character"},
	{"x", "on a dead member"},
}

func (p prompt) draw(ctx context.Context, _ []string) error {
	rows, err := Picture(ctx, p.Cluster)
	if err != nil {
		return err
	}
	for _, line := range Lines(rows) {
		p.out.Line(line)
	}
	var marks strings.Builder
	for _, r := range rows[1:] {
		marks.WriteString(r.Strip)
	}
	for _, entry := range legend {
		if strings.Contains(marks.String(), entry.mark) {
			p.out.Line(fmt.Sprintf("(%s %s)", entry.mark, entry.meaning))
		}
	}
	return nil
}

// Survey asks the controller who owns and holds what, and where the requests fall.
func Survey(ctx context.Context, c *local.Cluster) (survey *protocol.Survey, err error) {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	pool := rpc.NewPool(c.Network)
	defer pool.Close()
	err = rpc.Retry(ctx, rpc.Permanent, func() error {
		survey, err = protocol.Expect[*protocol.Survey](pool.Call(ctx, protocol.Group{Members: c.Controller}, &protocol.QuerySurvey{}))
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("the controller does not answer (%s); try again", rpc.Reason(err))
	}
	return survey, nil
}

// Picture returns a heading, and a row for each member of the cluster.
func Picture(ctx context.Context, of *local.Cluster) ([]Row, error) {
	survey, err := Survey(ctx, of)
	if err != nil {
		return nil, err
	}
	c, table := cluster{of}, balancer.ClusterOf(survey)
	rows := []Row{{Strip: Alphabet}}
	strip, contents := LetterStrip, Contents
	if table.Placement == keyspace.ByHash {
		rows[0].Strip = fmt.Sprintf("%-*s2^64", ringColumns-len("2^64"), "0")
		strip, contents = ringStrip, c.countShares()
	}

	leaders := map[string]bool{}
	for _, line := range survey.Status.Servers {
		leaders[line.Health.Leader] = true
	}
	for _, m := range c.Members {
		r := Row{Name: m.Name, Strip: strip(table, m.Server())}
		switch {
		case isDead(m):
			r.Strip, r.Remark = strings.NewReplacer("#", "x", "h", "x", "+", "x").Replace(r.Strip), "dead"
		case len(c.membersOf(m.Server())) == 1:
			r.Remark = contents(m)
		case leaders[m.Addr()]:
			r.Remark = "leader, " + keys(countKeys(m))
		}
		rows = append(rows, r)
	}
	for _, line := range survey.Status.Servers {
		if len(c.membersOf(line.Name)) == 0 {
			rows = append(rows, Row{line.Name, strip(table, line.Name), line.State + ", elsewhere"})
		}
	}
	return rows, nil
}

// Strip has a mark for each of the positions.
func Strip(table *balancer.Cluster, server string, positions []string) string {
	marks := []byte(strings.Repeat(".", len(positions)))
	for i, position := range positions {
		owner, _ := table.Owners.At(position)
		holder, _ := table.Holders.At(position)
		switch {
		case owner == server && holder == server:
			marks[i] = '#'
		case owner == server:
			marks[i] = 'o'
		case holder == server:
			marks[i] = 'h'
		}
	}
	return string(marks)
}

// LetterStrip has a mark for each character of the Alphabet.
func LetterStrip(table *balancer.Cluster, server string) string {
	// The first column and the last reach to the ends of the keyspace.
	bounds := append(strings.Split(Alphabet, ""), "")
	bounds[0] = ""
	var strip strings.Builder
	for i := range len(Alphabet) {
		column := keyspace.Span{Start: bounds[i], End: bounds[i+1]}
		marks := Strip(table, server, boundsWithin(table, column))
		if strings.Trim(marks, marks[:1]) != "" {
			marks = "+"
		}
		strip.WriteString(marks[:1])
	}
	return strip.String()
}

// boundsWithin returns each position of column at which the owner or the holder may change.
func boundsWithin(table *balancer.Cluster, column keyspace.Span) []string {
	positions := []string{column.Start}
	for _, spans := range []*keyspace.Map[string]{&table.Owners, &table.Holders} {
		for span := range spans.Within(column) {
			positions = append(positions, span.Start)
			if span.End != column.End {
				positions = append(positions, span.End)
			}
		}
	}
	return positions
}

// ringStrip shows the owner of one spot in each column, since a ring's arcs are mostly thinner.
func ringStrip(table *balancer.Cluster, server string) string {
	positions := make([]string, ringColumns)
	for i := range positions {
		positions[i] = keyspace.HashDigits(uint64(2*i+1) * (math.MaxUint64 / (2 * ringColumns)))
	}
	return Strip(table, server, positions)
}

// Contents returns a running member's keys and values, or their number if they are
// too long, or not plain enough, to stand in a picture.
func Contents(m *local.Member) string {
	var pairs []string
	for key, value := range m.Running().All() {
		if len(key)+len(value) > contentsWidth {
			return keys(countKeys(m))
		}
		pairs = append(pairs, key+"="+value)
		if text := strings.Join(pairs, " "); len(text) > contentsWidth || strconv.QuoteToASCII(text) != `"`+text+`"` {
			return keys(countKeys(m))
		}
	}
	return strings.Join(pairs, " ")
}

// countShares returns the function that gives a lone server's share of all the keys.
func (c cluster) countShares() func(*local.Member) string {
	counts, total := map[*local.Member]int{}, 0
	for _, m := range c.Members {
		counts[m] = countKeys(m)
		total += counts[m]
	}
	return func(m *local.Member) string {
		return fmt.Sprintf("%9s, %.0f%%", keys(counts[m]), 100*float64(counts[m])/float64(max(total, 1)))
	}
}
