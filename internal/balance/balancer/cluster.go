package balancer

import (
	"slices"

	"shardkv/internal/ext/room"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

// A Cluster is what a plan is made from. No planning function changes it.
type Cluster struct {
	Placement   keyspace.Placement
	Servers     []string // those that may be picked: joined and up, in byte order
	Draining    map[string]bool
	Owners      keyspace.Map[string]
	Holders     keyspace.Map[string]
	Pinned      keyspace.Map[struct{}]
	SplitPoints map[string]bool          // the bounds that the balancer made
	Loads       map[string]protocol.Load // by the server that reported each
	Space       map[string]Space         // only of the servers that have a limit
	Evicting    map[string]bool          // the caches that have had to evict keys

	// lastLoads is from when all keys were last counted. It stands in for counts that are out of date.
	lastLoads map[string]protocol.Load
}

// Space is how many bytes of keys and values a server stores, and how many more it can take.
type Space struct{ Used, Free float64 }

// A Step makes each of its spans one shard of To. From is the same server if
// the step only splits or merges, and empty if the spans had no owner.
type Step struct {
	Spans    []keyspace.Span
	From, To string
	Reason   string
}

// ClusterOf reads a survey. It leaves pinning to the caller.
func ClusterOf(survey *protocol.Survey) *Cluster {
	config := &survey.Config
	c := &Cluster{Placement: config.Placement, Draining: map[string]bool{}, SplitPoints: map[string]bool{}, Loads: map[string]protocol.Load{}}
	c.Space, c.Evicting = spaceOf(survey.Status.Servers), map[string]bool{}
	for i, line := range survey.Status.Servers {
		c.Draining[line.Name] = line.State == "draining"
		c.Loads[line.Name] = survey.Loads[i]
		c.Evicting[line.Name] = line.Evictions > 0
		if line.State == "up" {
			c.Servers = append(c.Servers, line.Name)
		}
	}
	for _, shard := range config.Shards {
		c.Owners.Set(shard.Span, config.Groups[shard.Group].Name)
	}
	for _, held := range config.Holdings {
		c.Holders.Set(held.Span, config.Groups[held.Group].Name)
	}
	for _, splitPoint := range survey.Marks.Cuts {
		c.SplitPoints[splitPoint] = true
	}
	return c
}

// spaceOf turns room, which also pays for each row's overhead, into bytes of
// keys and values. It assumes that keys of the cluster's mean size will arrive.
func spaceOf(servers []protocol.ServerStatus) map[string]Space {
	keys, bytes := uint64(0), uint64(1)
	for _, line := range servers {
		keys, bytes = keys+line.Keys, bytes+line.Figures.Bytes
	}
	useful, space := float64(bytes)/float64(room.Cost(keys, bytes)), map[string]Space{}
	for _, line := range servers {
		if line.Figures.Limit != protocol.NoLimit {
			space[line.Name] = Space{Used: float64(line.Figures.Bytes), Free: useful * float64(line.Figures.Room)}
		}
	}
	return space
}

func (c *Cluster) usable(server string) bool {
	_, found := slices.BinarySearch(c.Servers, server)
	return found
}

// underWay counts the pairs of running servers between which data has yet to move.
func (c *Cluster) underWay() int {
	pairs := map[[2]string]bool{}
	for held, holder := range c.Holders.All() {
		for _, owner := range c.Owners.Within(held) {
			if owner != holder && (c.usable(holder) || c.Draining[holder]) && c.usable(owner) {
				pairs[[2]string{holder, owner}] = true
			}
		}
	}
	return len(pairs)
}

// counted reports whether the servers' counts show where all keys lie. Keys that
// have just moved are counted at neither end.
func (c *Cluster) counted() bool {
	return c.underWay() == 0 && !slices.ContainsFunc(c.Servers, func(server string) bool { return !c.Loads[server].Current })
}

// idle returns the servers that own nothing.
func (c *Cluster) idle() []string {
	owns := map[string]bool{}
	for _, owner := range c.Owners.All() {
		owns[owner] = true
	}
	return slices.DeleteFunc(slices.Clone(c.Servers), func(server string) bool { return owns[server] })
}

// rebalance returns the command that takes the steps.
func rebalance(asOf uint64, steps []Step) *protocol.Rebalance {
	command := &protocol.Rebalance{AsOf: asOf}
	for _, step := range steps {
		for _, span := range step.Spans {
			command.Shards = append(command.Shards, protocol.Shard{Span: span, Owner: step.To})
		}
	}
	return command
}

// describe tells a step and its reason.
func (c *Cluster) describe(step Step) string {
	spans := c.Placement.Summarize(step.Spans)
	switch step.From {
	case "":
		return "give " + spans + " to " + step.To + ": " + step.Reason
	case step.To:
		return "make " + spans + " one shard of " + step.To + ": " + step.Reason
	}
	return "move " + spans + " from " + step.From + " to " + step.To + ": " + step.Reason
}
