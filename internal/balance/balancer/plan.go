// Package balancer keeps the load on a cluster's servers even, and their sizes
// too where the load allows.
//
// The functions in this file and in size.go decide what to move. They are pure: a Cluster goes
// in, and Steps come out. A watch decides when a difference is large and lasting
// enough to ask them, and a Balancer carries their steps to the controller.
package balancer

import (
	"math"
	"slices"
)

const (
	// How far from even a plan may leave a server, as a part of the mean.
	fineTolerance     = 0.04
	coarseTolerance   = 0.10
	alphabetTolerance = 0.15
	keysTolerance     = 0.02

	// Fewer requests a second or keys than this, for each server, say nothing.
	fewestRequests = 10
	fewestKeys     = 16
)

// ByRequests evens out the request rates, in at most limit moves, and merges
// what is left over from earlier hot spots.
func ByRequests(c *Cluster, limit int) []Step {
	d := newDraft(c, c.requests())
	if !d.busy() {
		return nil
	}
	d.relieve(fineTolerance, limit)
	d.merge()
	d.gather(limit)
	d.thin(limit)
	return d.steps
}

func (d *draft) busy() bool { return d.mean >= fewestRequests }

// relieve evens out the load.
func (d *draft) relieve(tolerance float64, limit int) {
	if d.canSplit(limit) {
		d.isolate()
		d.even(d.cluster.Servers, max(tolerance, noise(d.mean)), limit)
	}
}

// canSplit reports whether more split points are allowed. It first merges shards if there are too many.
func (d *draft) canSplit(limit int) bool {
	most := 2 * splitsPerServer * len(d.cluster.Servers)
	if len(d.splitPoints) >= most {
		d.merge()
		d.thin(limit)
	}
	return len(d.splitPoints) < most
}

// Share gives newcomers their part of the requests, or failing that of the
// keys, or failing that of the keyspace.
func Share(c *Cluster, newcomers []string, limit int) []Step {
	keys, _ := c.stored()
	requests := measure{}
	if c.inUse() {
		requests = c.requests()
	}
	empty := slices.ContainsFunc(c.idle(), func(server string) bool { return slices.Contains(newcomers, server) })
	for _, by := range []struct {
		measure           measure
		fewest, tolerance float64
	}{
		{requests, fewestRequests, coarseTolerance},
		{keys, fewestKeys, fineTolerance},
		{alphabet(len(c.Servers)), 0, alphabetTolerance},
	} {
		if d := newDraft(c, by.measure); d.mean >= by.fewest {
			d.even(newcomers, by.tolerance, limit)
			if len(d.steps) > 0 || !empty {
				d.merge()
				return d.steps
			}
		}
	}
	return nil
}

// ByKeys evens out the numbers of stored keys.
func ByKeys(c *Cluster) []Step {
	keys, _ := c.stored()
	d := newDraft(c, keys)
	d.assignOrphans()
	d.even(c.Servers, keysTolerance, math.MaxInt)
	d.merge()
	return d.steps
}
