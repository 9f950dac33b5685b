package bulk

import (
	"context"
	"fmt"
	"iter"
	"time"

	"golang.org/x/sync/semaphore"

	"shardkv/client"
	"shardkv/internal/ctl/datafile"
)

const (
	batchRows  = 2000
	batchBytes = 1 << 20
	// After an interrupt, a batch gets this long to finish, so that its fate is known.
	interruptGrace = time.Second
)

// A batch is the rows that are written together.
type batch struct {
	Puts
	firstLine, lastLine int
	bytes               int64
}

func (b *batch) add(row datafile.Row) {
	if len(b.keys) == 0 {
		b.firstLine = row.Line
	}
	b.Add(row.Key, row.Value, row.Expires)
	b.lastLine, b.bytes = row.Line, b.bytes+weight(row)
}

func (b *batch) lines() string {
	if b.firstLine == b.lastLine {
		return fmt.Sprintf("line %d", b.firstLine)
	}
	return fmt.Sprintf("lines %d to %d", b.firstLine, b.lastLine)
}

func (b *batch) write(ctx context.Context, cluster *client.ShardKvClient) error {
	patient, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(interruptGrace, giveUp) })()
	return b.Write(patient, cluster)
}

// A queue holds the rows that have been read and not yet written.
type queue struct {
	rows chan datafile.Row
	room *semaphore.Weighted // in bytes
	err  error               // why rows was closed
}

func readAhead(ctx context.Context, rows iter.Seq2[datafile.Row, error]) *queue {
	q := &queue{rows: make(chan datafile.Row, batchRows), room: semaphore.NewWeighted(batchBytes)}
	go func() {
		defer close(q.rows)
		for row, err := range rows {
			q.err = err
			if err != nil || q.room.Acquire(ctx, weight(row)) != nil {
				return
			}
			select {
			case q.rows <- row:
			case <-ctx.Done():
				return
			}
		}
	}()
	return q
}

// take waits for a row, and returns it with those that are ready behind it, so
// a slow source's rows are not held back. At the end, the batch is empty.
func (q *queue) take(ctx context.Context) (b batch, err error) {
	select {
	case <-ctx.Done():
		return b, ctx.Err()
	case row, open := <-q.rows:
		if !open {
			return b, q.err
		}
		b.add(row)
	}
	for len(q.rows) > 0 && len(b.keys) < batchRows {
		b.add(<-q.rows)
	}
	q.room.Release(b.bytes)
	return b, nil
}

// weight lets a row that is larger than the queue have it all.
func weight(row datafile.Row) int64 { return int64(min(len(row.Key)+len(row.Value), batchBytes)) }
