package commands

import (
	"context"
	"slices"
	"sync"
	"time"
)

// progressInterval is long enough that a quick wait says nothing.
const progressInterval = 500 * time.Millisecond

func (c *Client) wait(ctx context.Context, _ []string) error {
	ctx, cancel := c.withTimeoutIfGiven(ctx)
	defer cancel()
	reporting, stopReporting := context.WithCancel(ctx)
	var reporter sync.WaitGroup
	reporter.Go(func() { c.reportPending(reporting) })
	defer reporter.Wait()
	defer stopReporting()

	return c.cluster.Wait(ctx)
}

// reportPending says what the cluster is waiting for, each thing once.
func (c *Client) reportPending(ctx context.Context) {
	var said []string
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(progressInterval):
		}
		pending := c.pending(ctx)
		for _, sentence := range pending {
			if !slices.Contains(said, sentence) {
				c.out.Note("waiting for " + sentence)
			}
		}
		said = pending
	}
}

func (c *Client) pending(ctx context.Context) []string {
	status, err := c.cluster.Status(ctx)
	switch {
	case ctx.Err() != nil:
		return nil
	case err != nil:
		return []string{"the shardcontroller: " + err.Error()}
	default:
		return status.Pending
	}
}
