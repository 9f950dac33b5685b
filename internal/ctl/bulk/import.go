// Package bulk is the work of kvctl import and export. Neither holds more than a
// few batches in memory, however many keys there are.
package bulk

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"

	"shardkv/client"
	"shardkv/internal/ctl/datafile"
)

var errInterrupted = errors.New("interrupted")

// A Summary counts what an import wrote.
type Summary struct {
	Rows, Keys int
	Repeated   int   // the keys that had more than one row
	Uncounted  error // why Keys and Repeated are not known, if they are not
}

func (s Summary) String() string {
	imported := count(s.Rows, "row") + " imported"
	switch {
	case s.Uncounted != nil:
		return fmt.Sprintf("%s; repeated keys were not counted (%v); to count them, point TMPDIR at a directory with room", imported, s.Uncounted)
	case s.Repeated == 0:
		return fmt.Sprintf("%s: %s, 0 repeated", imported, count(s.Keys, "key"))
	}
	return fmt.Sprintf("%s: %s, %d repeated (the last row won, replacing %d)", imported, count(s.Keys, "key"), s.Repeated, s.Rows-s.Keys)
}

// Import writes rows up to the first that is bad. Its error says what was
// written. One batch is written at a time, so a key's last row wins.
//
// If Import fails while rows waits for input, a goroutine stays until that comes:
// a read of stdin cannot be cancelled.
func Import(ctx context.Context, cluster *client.ShardKvClient, name string, rows iter.Seq2[datafile.Row, error]) (Summary, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	queue := readAhead(ctx, rows)
	repeats := newRepeats(runHashes)
	defer repeats.close()

	var written progress
	for {
		b, err := queue.take(ctx)
		switch {
		case ctx.Err() != nil:
			return Summary{}, written.explain(errInterrupted)
		case err != nil:
			return Summary{}, written.explain(fmt.Errorf("%s, %w", name, err))
		case len(b.keys) == 0:
			summary := Summary{Rows: written.rows}
			summary.Keys, summary.Repeated, summary.Uncounted = repeats.count()
			return summary, nil
		}
		if err := b.write(ctx, cluster); err != nil {
			if errors.Is(err, client.ErrUnknownOutcome) {
				written.inDoubt, err = b.lines(), withoutWarning(err)
			}
			if ctx.Err() != nil {
				return Summary{}, written.explain(errInterrupted)
			}
			return Summary{}, written.explain(fmt.Errorf("%s, %s: %w", name, b.lines(), err))
		}
		written.rows, written.lastLine = written.rows+len(b.keys), b.lastLine
		for _, key := range b.keys {
			repeats.add(key)
		}
	}
}

// withoutWarning drops the client's advice to look before repeating a write,
// which does not hold for an import.
func withoutWarning(err error) error {
	if _, cause, found := strings.Cut(err.Error(), "before you repeat it: "); found {
		return errors.New(cause)
	}
	return err
}

// progress is how far an import has come.
type progress struct {
	rows, lastLine int
	inDoubt        string // the lines of a batch that failed, and may have been written
}

func (p progress) explain(cause error) error {
	written := fmt.Sprintf("%s written, up to line %d", count(p.rows, "row"), p.lastLine)
	switch {
	case p.rows == 0 && p.inDoubt == "":
		return fmt.Errorf("%w (nothing was written)", cause)
	case p.rows == 0:
		written = "only " + p.inDoubt + " may have been written"
	case p.inDoubt != "":
		written += ", and perhaps " + p.inDoubt
	}
	return fmt.Errorf("%w (%s; it is safe to run the import again)", cause, written)
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
