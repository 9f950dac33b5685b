package router

import (
	"context"
	"fmt"
	"time"

	"shardkv/client"
	"shardkv/internal/budget"
)

const (
	defaultTimeout = 10 * time.Second
	// A whole value may take this many timeouts to arrive or to leave.
	timeoutsPerTransfer = 6
	idleTimeout         = 2 * time.Minute
	healthTimeout       = 500 * time.Millisecond
	// A quiet stream sends a comment this often, so that proxies keep it and a dead caller is noticed.
	heartbeatInterval = 15 * time.Second
	// A stream that is ending waits this long for its caller to read.
	lastWriteTimeout = 250 * time.Millisecond

	maxConnections = 4096
	maxFollowers   = maxConnections / 2
	maxHeaderBytes = 64 << 10 // fits the longest key, all escaped, and two full lists of tags
	maxTags        = 1000     // in a request's conditions together
	// maxTransactionBytes has room for the largest transaction in base64.
	maxTransactionBytes = 48 << 20

	// Values up to smallValueBytes are bounded by the number of connections, and
	// never wait. Larger ones share largeValueBudget.
	smallValueBytes  = 64 << 10
	largeValueBudget = 128 << 20
	chunkBytes       = 32 << 10 // a value is read and written in chunks
	entryOverhead    = 32       // what an entry of a scan's page takes, beyond its key and value
)

// counted returns how much of largeValueBudget a value of size bytes takes.
func counted(size int) int {
	if size <= smallValueBytes {
		return 0
	}
	return size
}

var errBusy = fmt.Errorf("%w: the router is busy with other large values; try again", client.ErrUnavailable)

// awaitRoom gives back what room holds, and waits until it can hold a value of size bytes.
func awaitRoom(ctx context.Context, room *budget.Share, size int) error {
	if err := room.Await(ctx, counted(size)); err != nil {
		return errBusy
	}
	return nil
}
