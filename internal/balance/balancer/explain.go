package balancer

import (
	"fmt"

	"shardkv/internal/keyspace"
)

// explain tells what the balancer would do if the present load were to last.
func explain(c *Cluster) (lines []string) {
	if len(c.Servers) == 0 {
		return []string{"nothing to do: no server is up"}
	}
	d := newDraft(c, c.requests())
	if d.busy() {
		for _, p := range d.hot {
			lines = append(lines, "hot on "+d.ownerOf(p)+": "+d.describeHot(p))
		}
	}
	var pinned []keyspace.Span
	for span := range c.Pinned.All() {
		pinned = append(pinned, span)
	}
	if len(pinned) > 0 {
		lines = append(lines, "pinned by an operator's move: "+c.Placement.Summarize(pinned))
	}

	d.assignOrphans()
	steps := d.steps
	if idle := c.idle(); len(steps) == 0 && len(idle) > 0 {
		steps = Share(c, idle, maxMoves)
	}
	if len(steps) == 0 && d.busy() {
		d.relieve(coarseTolerance, 1)
		if len(d.steps) > 0 {
			steps = ByRequests(c, maxMoves)
		}
	}
	if len(steps) == 0 && c.counted() {
		steps = BySize(c, maxMoves)
	}
	if len(steps) == 0 {
		return append(lines, explainRest(c)...)
	}
	for _, step := range steps {
		lines = append(lines, c.describe(step))
	}
	return lines
}

// explainRest tells why there is nothing to do.
func explainRest(c *Cluster) []string {
	d := newDraft(c, c.requests())
	load := fmt.Sprintf("nothing to do: %.0f requests a second are too few to go by", d.total)
	if busiest := d.byExcess(c.Servers)[len(c.Servers)-1]; d.busy() {
		load = fmt.Sprintf("nothing to do: the busiest server has %.2f times its share of %.0f requests a second", d.loads[busiest]/max(d.allowance(busiest), d.mean), d.total)
	}
	largest := d.bySize()[len(c.Servers)-1]
	if !d.oversized(largest) {
		return []string{load}
	}
	why := "but load, pins or a lack of room rule out every move that is worth its cost"
	if !c.counted() {
		why = "and sizes are looked at again when all moves are done and counted"
	}
	return []string{load, fmt.Sprintf("%s stores %s, which is %.2f times the mean, %s", largest, sizeText(d.size(largest)), d.size(largest)/d.meanSize(), why)}
}
