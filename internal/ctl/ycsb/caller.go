package ycsb

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"shardkv/client"
)

const maxScanKeys = 100

// A caller has one request under way at a time.
type caller struct {
	*Runner
	random *rand.Rand
	// unfinished is the key whose insert failed, or 0. It is tried again, as it
	// would otherwise be a gap for good.
	unfinished int
}

// operate chooses an operation and a key, sends the request and checks the answer.
func (c *caller) operate(ctx context.Context, elapsed time.Duration) (Operation, error) {
	operation := c.chooseOperation()
	if operation == Insert {
		return operation, c.insert(ctx)
	}
	key := c.workload.Key(c.keys.choose(c.random, elapsed))
	switch operation {
	case Read:
		return operation, c.read(ctx, key)
	case Scan:
		return operation, c.scan(ctx, key)
	case ReadModifyWrite:
		if err := c.read(ctx, key); err != nil {
			return operation, err
		}
	}
	return operation, c.write(ctx, key)
}

func (c *caller) chooseOperation() Operation {
	blend := blends[c.workload.Mix]
	switch {
	case c.random.Float64() < blend.share:
		return blend.usual
	case blend.other == Update && c.workload.Distribution == Ascending:
		return Insert
	}
	return blend.other
}

func (c *caller) read(ctx context.Context, key string) error {
	value, err := c.store.Get(ctx, key)
	if err != nil {
		return err
	}
	return c.check(key, value)
}

func (c *caller) write(ctx context.Context, key string) error {
	return c.store.Put(ctx, key, c.workload.value(key))
}

func (c *caller) insert(ctx context.Context) error {
	if c.unfinished == 0 {
		c.unfinished = c.keys.tail.claim()
	}
	if err := c.write(ctx, c.workload.Key(c.unfinished)); err != nil {
		return err
	}
	c.keys.tail.stored(c.unfinished)
	c.unfinished = 0
	return nil
}

func (c *caller) scan(ctx context.Context, from string) error {
	request := client.PageRequest{Range: client.Range{Prefix: c.workload.Prefix, From: from}}
	for wanted, found := 1+c.random.IntN(maxScanKeys), 0; found < wanted; {
		request.Limit = wanted - found
		page, err := c.store.ScanPage(ctx, request)
		if err != nil {
			return err
		}
		for _, entry := range page.Entries {
			if err := c.check(entry.Key, entry.Value); err != nil {
				return err
			}
		}
		found += len(page.Entries)
		if page.Next == "" && found == 0 {
			return fmt.Errorf("a scan from %q did not find that key", from)
		}
		request.Cursor = page.Next
		if page.Next == "" {
			break
		}
	}
	return nil
}

func (c *caller) check(key, value string) error {
	if value != c.workload.value(key) {
		return fmt.Errorf("%q has the value %.40q, which is not the one written", key, value)
	}
	return nil
}
