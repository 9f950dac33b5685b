// Package cut is a server's side of a backup. The other side is package ctl/backup.
//
// A consistent cut is a snapshot of every server, such that all of them were true
// at one instant. The backup's client, called the coordinator, gets one like this:
//
//  1. Take: each server pauses its log, and takes a snapshot.
//  2. The coordinator asks the controller for the config. This is the instant, and
//     that config says whose rows count.
//  3. Confirm: each server checks that nothing has changed since its snapshot, and
//     resumes.
//  4. Read: the coordinator reads the snapshots while the cluster goes on.
//
// The invariants:
//
//   - Only step 3 makes a cut right. The pause just makes step 3 likely to succeed.
//     So a pause may end by itself at any time, and a dead coordinator blocks nothing.
//   - Nothing is logged. A cut lives in one process, and dies with it.
//   - Every snapshot is closed: when the coordinator says so, when it falls silent,
//     or before the log closes. On the disk store, an open snapshot holds disk space.
package cut

import (
	"context"
	"sync"
	"time"

	"shardkv/internal/ext"
	"shardkv/internal/ext/scan"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
	"shardkv/internal/store"
)

const (
	// LongestPause leaves room for a few round trips between data centers.
	LongestPause = 600 * time.Millisecond
	// Lease is how long a server keeps a cut whose coordinator is silent.
	Lease = 15 * time.Second
	// mostCuts bounds the snapshots that one member keeps open.
	mostCuts = 64
)

// Cuts is the extension for one server.
type Cuts struct {
	host    ext.Host
	version func() uint64 // the cluster's
	gate    gate
	changes uint64 // to rows, in this process; the state's lock guards it

	mu     sync.Mutex
	open   map[uint64]*cut // by ID
	closed bool
}

type cut struct {
	takenAt   moment
	placement keyspace.Placement
	resume    func() // ends the pause, and may be called again
	lease     *time.Timer

	mu   sync.Mutex
	rows store.Snapshot // nil once it is closed
}

// A moment differs from any earlier one if the rows or the holdings have changed.
type moment struct{ changes, config uint64 }

func (c *Cuts) now(s ext.State) moment { return moment{c.changes, s.ChangedIn()} }

// New returns the extension for host. The server's log must be opened through Wrap.
func New(host ext.Host, version func() uint64) *Cuts {
	return &Cuts{host: host, version: version, open: map[uint64]*cut{}}
}

// Extension returns the server's hooks.
func (c *Cuts) Extension() ext.Extension {
	return ext.Extension{
		Serve:   c.serve,
		OnWrite: func(store.Change) { c.changes++ },
		Restore: func(ext.State, *protocol.ServerState) error {
			c.changes++
			return nil
		},
	}
}

func (c *Cuts) serve(next rpc.Handler) rpc.Handler {
	return func(ctx context.Context, request protocol.Message) (protocol.Message, error) {
		switch r := request.(type) {
		case *protocol.Cut:
			return c.step(ctx, r)
		case *protocol.ReadCut:
			return c.read(r)
		}
		return next(ctx, request)
	}
}

func (c *Cuts) step(ctx context.Context, r *protocol.Cut) (reply protocol.Message, err error) {
	switch r.Step {
	case protocol.PrepareCut:
		err = c.prepare(ctx, r.Config)
	case protocol.TakeCut:
		millis := min(r.PauseMillis, uint64(LongestPause.Milliseconds()))
		return c.take(ctx, r.Config, time.Duration(millis)*time.Millisecond)
	case protocol.ConfirmCut:
		err = c.confirm(ctx, r.ID)
	case protocol.KeepCut:
		_, err = c.renew(r.ID)
	case protocol.DropCut:
		c.drop(r.ID)
	}
	if err != nil {
		return nil, err
	}
	return &protocol.Done{}, nil
}

// prepare does the slow things before any server pauses: it finds out that this
// member leads, and polls if it is behind.
func (c *Cuts) prepare(ctx context.Context, config uint64) error {
	_, err := c.host.ServeView(ctx, config, func(s ext.State) (protocol.Message, error) {
		if s.Config().Version.Number < config {
			return nil, protocol.Refuse(protocol.NotHeld, "it is behind") // This makes the server poll.
		}
		return &protocol.Done{}, nil
	})
	// A server whose disk has failed stays behind, and needs a backup all the more.
	if err != nil && !protocol.Refused(err, protocol.NotHeld) {
		return err
	}
	if version := c.version(); version < protocol.Version2 {
		return protocol.Refuse(protocol.Invalid, "a backup needs cluster version %d, and the cluster is at version %d; restart every process with the newer programs, and then run upgrade", protocol.Version2, version)
	}
	return nil
}

func (c *Cuts) take(ctx context.Context, config uint64, pause time.Duration) (reply protocol.Message, err error) {
	paused, cancel := context.WithTimeout(ctx, pause)
	defer cancel()
	taken := &cut{resume: c.gate.pause(pause)}
	defer func() {
		if err != nil {
			taken.close()
		}
	}()
	if c.gate.drain(paused) != nil {
		return nil, protocol.Refuse(protocol.Busy, "its writes take too long to pause")
	}
	description := &protocol.CutTaken{ID: protocol.NewID(), Address: c.host.Addr()}
	_, err = c.host.ServeView(ctx, config, func(s ext.State) (_ protocol.Message, err error) {
		taken.rows, taken.takenAt, taken.placement = s.Store().Snapshot(), c.now(s), s.Config().Placement
		description.Keys, description.Spans = uint64(s.KeyCount()), fullSpans(s, config)
		description.Homes, err = homes(s)
		return description, err
	})
	if err != nil {
		return nil, err
	}
	return description, c.add(description.ID, taken)
}

// fullSpans returns the spans whose rows are right if the controller names this
// server as their holder. That includes both ends of a move that is about to commit,
// so a backup never waits for a move.
func fullSpans(s ext.State, config uint64) []keyspace.Span {
	full := keyspace.SetOf(s.HeldSpans())
	if s.Config().Version.Number < config {
		// Its moves may have closed long ago, so only what it serves is sure to be current.
		for span := range s.Frozen(keyspace.Span{}) {
			full.Delete(span)
		}
		return full.Spans()
	}
	for _, move := range s.Received() {
		for _, span := range move.Spans {
			full.Set(span, struct{}{})
		}
	}
	return full.Spans()
}

// homes returns the position of each transaction's record.
func homes(s ext.State) ([]keyspace.Span, error) {
	var found keyspace.Set
	for row, err := range s.Store().Extras(protocol.Row{Column: protocol.FirstRecordColumn}) {
		if err != nil {
			return nil, err
		}
		position := keyspace.Position(row.Key)
		found.Set(keyspace.Span{Start: position, End: position + "\x00"}, struct{}{})
	}
	return found.Spans(), nil
}

// confirm looks at the state as a Get would, so only as the confirmed leader.
// Otherwise this could happen:
//
//  1. This member pauses and takes its snapshot, and is then cut off from its group.
//  2. A new leader, which has no pause, applies a transaction.
//  3. Another group takes its snapshot, which has the other half of that transaction.
//  4. This member has seen no change, and confirms.
func (c *Cuts) confirm(ctx context.Context, id uint64) error {
	taken, err := c.renew(id)
	if err != nil {
		return err
	}
	defer taken.resume()
	if err := c.host.Log().Confirm(ctx); err != nil {
		return err
	}
	var now moment
	c.host.View(func(s ext.State) { now = c.now(s) })
	if now != taken.takenAt {
		return protocol.Refuse(protocol.Busy, "it could not hold its writes for long enough")
	}
	return nil
}

var errDropped = protocol.Refuse(protocol.Stale, "it has restarted, or has not heard from the backup for %v", Lease)

func (c *Cuts) read(r *protocol.ReadCut) (protocol.Message, error) {
	taken, err := c.renew(r.ID)
	if err != nil {
		return nil, err
	}
	taken.mu.Lock()
	defer taken.mu.Unlock()
	if taken.rows == nil {
		return nil, errDropped
	}
	page := &protocol.Page{Placement: taken.placement}
	return page, scan.FillWithAllColumns(page, taken.rows, r.Spans, r.From)
}

func (c *Cuts) add(id uint64, taken *cut) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed || len(c.open) == mostCuts {
		return protocol.Refuse(protocol.Busy, "it is stopping, or too many backups are running")
	}
	c.open[id] = taken
	taken.lease = time.AfterFunc(Lease, func() { c.drop(id) })
	return nil
}

// renew finds a cut, and starts its lease again.
func (c *Cuts) renew(id uint64) (*cut, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	taken := c.open[id]
	if taken == nil {
		return nil, errDropped
	}
	taken.lease.Reset(Lease)
	return taken, nil
}

func (c *Cuts) drop(id uint64) {
	c.mu.Lock()
	taken := c.open[id]
	delete(c.open, id)
	c.mu.Unlock()
	if taken != nil {
		taken.lease.Stop()
		taken.close()
	}
}

// dropAll also refuses any later cut.
func (c *Cuts) dropAll() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	for _, taken := range c.open {
		taken.lease.Stop()
		taken.close()
	}
	clear(c.open)
}

func (t *cut) close() {
	t.resume()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.rows != nil {
		t.rows.Close()
		t.rows = nil
	}
}
