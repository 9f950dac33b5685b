package main

import (
	"cmp"
	"errors"
	"time"
)

const idleBeforeReading = time.Second

// sampleMemory measures all of a new deployment's processes, before and after
// loading. No collection is forced.
func sampleMemory(c *contender) (figures, error) {
	defer c.site.stop()
	if err := c.launch(); err != nil {
		return nil, err
	}
	time.Sleep(idleBeforeReading)
	before, err := c.site.residentBytes()
	if err = cmp.Or(err, c.connected(c.keys.Fill)); err != nil {
		return nil, err
	}
	if _, err := c.awaitCounts(c.keys.Count, func([]int) bool { return true }); err != nil {
		return nil, err
	}
	time.Sleep(idleBeforeReading)
	after, err := c.site.residentBytes()
	if err == nil && after <= before {
		return nil, errors.New("so few keys take no memory that can be measured; raise --scale")
	}
	return figures{memoryPerKey: float64(after-before) / float64(c.keys.Count)}, err
}
