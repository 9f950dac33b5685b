// Package simdisk is a disk in memory whose syncs take time, so that a crash
// can fall in the middle of one and lose what was not yet synced.
package simdisk

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"shardkv/internal/durable/wal"
)

// A Drive is what survives a crash.
type Drive struct {
	// SyncTime is how long each write takes. It lands halfway through.
	SyncTime time.Duration

	mu        sync.Mutex
	boot      int // handles from before the last crash are dead
	full      bool
	syncs     int
	format    uint64
	contents  wal.Contents
	snapshots map[uint64][]byte
	volume    Volume

	failing    bool
	outOfFiles bool
	// After a failed sync, contents has a record that is only in the page cache.
	// Then onDevice is what a power cut would leave, and otherwise it is nil.
	onDevice *wal.Contents
	hole     bool // A later record has been written behind that one.
	damaged  bool
}

// A Volume is more files on a Drive, such as the disk store's.
type Volume interface {
	// Crashed returns what a power cut would leave, and Copy returns all. Later writes reach neither.
	Crashed() Volume
	Copy() Volume
}

// Volume returns the Drive's Volume, which at first is empty.
func (d *Drive) Volume(empty Volume) Volume {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.volume == nil {
		d.volume = empty
	}
	return d.volume
}

// New returns an empty Drive.
func New() *Drive { return &Drive{snapshots: map[uint64][]byte{}} }

// Open returns the handle that a process would have.
func (d *Drive) Open() wal.Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	return handle{d, d.boot}
}

// Crash fails every write under way, and every later one through an old handle.
func (d *Drive) Crash() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.boot++
	if d.volume != nil {
		d.volume = d.volume.Crashed()
	}
	if d.onDevice != nil {
		d.contents, d.damaged = *d.onDevice, d.hole
		d.onDevice = nil
	}
}

// SetFailing makes syncs fail, or work again. As on Linux, a record whose sync
// has failed can still be read until the next Crash. It reaches the device only
// if it is written again.
func (d *Drive) SetFailing(failing bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.failing = failing
}

// SetOutOfFiles makes every write fail to open its file, or work again.
func (d *Drive) SetOutOfFiles(out bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.outOfFiles = out
}

// SetFull makes writes fail, or work again.
func (d *Drive) SetFull(full bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.full = full
}

// Syncs returns how many writes have landed.
func (d *Drive) Syncs() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.syncs
}

// Bytes returns the size of the snapshots and of the entries' data.
func (d *Drive) Bytes() (size int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, snapshot := range d.snapshots {
		size += len(snapshot)
	}
	for _, entry := range d.contents.Entries {
		size += len(entry.Data)
	}
	return size
}

// Copy returns a backup.
func (d *Drive) Copy() *Drive {
	d.mu.Lock()
	defer d.mu.Unlock()
	backup := &Drive{SyncTime: d.SyncTime, format: d.format, contents: d.contents, snapshots: maps.Clone(d.snapshots)}
	backup.contents.Entries = slices.Clone(d.contents.Entries)
	if d.volume != nil {
		backup.volume = d.volume.Copy()
	}
	return backup
}

type handle struct {
	*Drive
	boot int
}

var errCrashed = errors.New("the machine has crashed")

func (h handle) ifAlive(act func() error) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.boot != h.Drive.boot {
		return errCrashed
	}
	return act()
}

func (h handle) write(change func() error) error {
	time.Sleep(h.SyncTime / 2)
	err := h.ifAlive(func() error {
		if h.full {
			return syscall.ENOSPC
		}
		if h.outOfFiles {
			return syscall.EMFILE
		}
		h.syncs++
		return change()
	})
	time.Sleep(h.SyncTime / 2)
	return h.ifAlive(func() error { return err })
}

// writeFile is a write that makes a new file, which is deleted if its sync fails.
func (h handle) writeFile(change func()) error {
	return h.write(func() error {
		if h.failing {
			return syscall.EIO
		}
		change()
		return nil
	})
}

// writeRecord is a write that adds a record to the log.
func (h handle) writeRecord(change func() error) error {
	return h.write(func() error {
		if h.onDevice != nil {
			h.hole = true
		} else if h.failing {
			h.onDevice = new(h.contents)
			h.onDevice.Entries = slices.Clone(h.contents.Entries)
		}
		err := change()
		if h.failing {
			return syscall.EIO
		}
		return err
	})
}

func (h handle) Recover() error {
	return h.ifAlive(func() error {
		if h.failing {
			return syscall.EIO
		}
		if !h.hole {
			h.onDevice = nil
		}
		return nil
	})
}

func (handle) Check() error { return nil }

func (h handle) Load() (contents wal.Contents, err error) {
	err = h.ifAlive(func() error {
		if h.damaged {
			return errors.New("the simulated disk is damaged: its log has a hole")
		}
		contents = h.contents
		contents.Entries = slices.Clone(contents.Entries)
		return nil
	})
	return contents, err
}

func (h handle) SetIdentity(identity wal.Identity) error {
	return h.writeRecord(func() error { h.contents.Identity = identity; return nil })
}

func (h handle) RaiseFormat(format uint64) error {
	h.mu.Lock()
	raised := format <= h.format
	h.mu.Unlock()
	if raised {
		return nil
	}
	return h.writeFile(func() { h.format = format })
}

func (h handle) Append(state wal.HardState, entries []wal.Entry) error {
	return h.writeRecord(func() error {
		c := &h.contents
		if len(entries) > 0 {
			kept := int(entries[0].Index) - int(c.Snapshot) - 1
			if kept < 0 || kept > len(c.Entries) {
				return errors.New("the entries do not follow the log")
			}
			c.Entries = append(c.Entries[:kept], entries...)
		}
		c.State = state
		return nil
	})
}

func (h handle) WriteSnapshot(index uint64, write func(io.Writer) error) error {
	var data bytes.Buffer
	if err := write(&data); err != nil {
		return err
	}
	return h.writeFile(func() { h.snapshots[index] = data.Bytes() })
}

type file struct{ *bytes.Reader }

func (file) Close() error { return nil }

func (h handle) OpenSnapshot(index uint64) (opened io.ReadSeekCloser, err error) {
	err = h.ifAlive(func() error {
		data, exists := h.snapshots[index]
		if !exists {
			return os.ErrNotExist
		}
		opened = file{bytes.NewReader(data)}
		return nil
	})
	return opened, err
}

func (h handle) UseSnapshot(state wal.HardState, index uint64, keepLater bool) error {
	return h.writeRecord(func() error {
		if h.snapshots[index] == nil {
			return os.ErrNotExist
		}
		c := &h.contents
		c.State, c.Snapshot = state, index
		c.Entries = slices.DeleteFunc(c.Entries, func(e wal.Entry) bool { return e.Index <= index || !keepLater })
		if !h.failing {
			maps.DeleteFunc(h.snapshots, func(other uint64, _ []byte) bool { return other < index })
		}
		return nil
	})
}

func (handle) String() string { return "the simulated disk" }
func (handle) Close() error   { return nil }
