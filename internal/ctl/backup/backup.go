// Package backup writes a running cluster's keys to a file, as they were at one
// instant, and restores such a file. Package ext/cut is the servers' side, and says
// how that instant is found.
//
// The file has plain keys, with no shards, addresses or locks. So it fits any cluster.
package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"shardkv/internal/ctl/bulk"
	"shardkv/internal/durable/dirsync"
	"shardkv/internal/ext/cut"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
	"shardkv/net"
)

// A Source is a cluster, found by its controller or else by its ring file.
type Source struct {
	Controller, Ring string
	Network          net.Network // TCP if nil
}

// A Summary describes a backup.
type Summary struct {
	Header
	Keys int
}

// Progress hears how many keys a stage has done. total is an estimate, or 0 if there is none.
type Progress func(stage string, done, total int)

// Save writes a backup to path. Until the backup is whole and synced, it has
// another name, and an earlier file at path stays as it is.
func Save(ctx context.Context, source Source, path string, progress Progress) (Summary, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return Summary{}, fmt.Errorf("%s is not a regular file; name a file for the backup", path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".unfinished-*")
	if err != nil {
		return Summary{}, cannotWrite(err)
	}
	defer func() {
		file.Close()
		_ = os.Remove(file.Name()) // After the rename, there is nothing to remove.
	}()
	summary, err := Write(ctx, source, file, progress)
	if err != nil {
		return Summary{}, err
	}
	if err := errors.Join(file.Sync(), file.Close()); err != nil {
		return Summary{}, cannotWrite(err)
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return Summary{}, cannotWrite(err)
	}
	return summary, cannotWrite(dirsync.Sync(filepath.Dir(path)))
}

func cannotWrite(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot write the backup: %w; name a file in a directory that you can write to, and that has room", err)
}

// Write writes a backup to a stream.
func Write(ctx context.Context, source Source, to io.Writer, progress Progress) (Summary, error) {
	c, err := newCoordinator(source)
	if err != nil {
		return Summary{}, err
	}
	defer c.pool.Close()
	parts, err := c.cut(ctx)
	if err != nil {
		return Summary{}, err
	}
	defer c.drop(ctx, parts)
	header := Header{ID: protocol.NewID(), TakenAt: time.Now()}

	var keeping sync.WaitGroup
	defer keeping.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	for _, p := range parts {
		keeping.Go(func() { c.keep(ctx, p) })
	}
	keys, err := c.copy(ctx, parts, newWriter(to, header), progress)
	return Summary{header, keys}, err
}

// keep renews a cut's lease, since the servers are read one after another.
func (c *coordinator) keep(ctx context.Context, p *part) {
	for rpc.Sleep(ctx, cut.Lease/5) == nil {
		_ = c.step(ctx, p, protocol.KeepCut) // If the cut is gone, reading it will fail.
	}
}

// A backup of half a restore would look whole, and might replace the very file that is being restored.
var errHalfRestored = errors.New("the cluster holds an unfinished restore; finish it, or keep the keys as they are with: delete " + markerKey)

// copy writes the keys of a cut, and returns how many there were.
func (c *coordinator) copy(ctx context.Context, parts []*part, file *writer, progress Progress) (keys int, err error) {
	// A locked key may be owed a write by a record on any server, so the records come first.
	var commits bulk.Commits
	total := 0
	for _, p := range parts {
		total += int(p.taken.Keys)
		if err := c.read(ctx, p, p.taken.Homes, commits.Note); err != nil {
			return 0, err
		}
	}
	writePage := func(page *protocol.Page) error {
		for _, key := range commits.Settle(page) {
			if !key.Exists {
				continue
			}
			if key.Key == markerKey {
				return errHalfRestored
			}
			if err := file.add(key.Entry); err != nil {
				return cannotWrite(err)
			}
			keys++
		}
		progress("writing", keys, total)
		return nil
	}
	for _, p := range parts {
		if err := c.read(ctx, p, p.counted, writePage); err != nil {
			return 0, err
		}
	}
	return keys, cannotWrite(file.finish())
}

// read calls use with each page of some spans of a cut.
func (c *coordinator) read(ctx context.Context, p *part, spans []keyspace.Span, use func(*protocol.Page) error) error {
	for from := ""; len(spans) > 0; {
		page, err := c.readPage(ctx, p, &protocol.ReadCut{ID: p.taken.ID, Spans: spans, From: from})
		if err != nil {
			return fmt.Errorf("%s stopped sending its keys (%s); once status shows it up, run the backup again", p.server.Name, rpc.Reason(err))
		}
		if err := use(page); err != nil || page.Next == "" {
			return err
		}
		from = page.Next
	}
	return nil
}

func (c *coordinator) readPage(ctx context.Context, p *part, request *protocol.ReadCut) (page *protocol.Page, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	isFinal := func(err error) bool { return rpc.Permanent(err) || protocol.Refused(err, protocol.Stale) }
	err = rpc.Retry(ctx, isFinal, func() error {
		page, err = protocol.Expect[*protocol.Page](c.pool.CallAddress(ctx, p.taken.Address, request))
		return err
	})
	return page, err
}
