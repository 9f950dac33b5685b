package wal

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"shardkv/internal/durable/dirlock"
	"shardkv/internal/durable/dirsync"
)

// A Directory is a Disk in the file system. docs/contribute/formats.md describes its files.
type Directory struct {
	background sync.WaitGroup // preparing segments, and freeing deleted files

	path   string
	dir    *os.File // holds the lock
	format uint64
	log    *log

	recovering sync.Mutex
	recovered  bool
}

var _ Disk = (*Directory)(nil)

// Open locks and checks a data directory, and creates one if path is missing or
// empty. It changes no other, whether it accepts it or not.
func Open(path string) (*Directory, error) {
	d := &Directory{path: path}
	if err := d.open(); err != nil {
		d.Close()
		return nil, d.refuse(err)
	}
	return d, nil
}

// lock locks dir, or says why it cannot.
func lock(dir *os.File) error {
	err := dirlock.Lock(dir)
	switch {
	case errors.Is(err, dirlock.ErrInUse):
		return errInUse
	case errors.Is(err, dirlock.ErrUnsupported):
		return refusal("cannot be locked on this operating system; use Linux or macOS, or run without a data directory")
	}
	return err
}

func (d *Directory) open() (err error) {
	if err := dirsync.MkdirAll(d.path, directoryMode); err != nil {
		return err
	}
	if d.dir, err = os.Open(d.path); err != nil {
		return err
	}
	if err := lock(d.dir); err != nil {
		return err
	}
	if err := d.checkOrCreate(); err != nil {
		return err
	}
	if _, d.log, err = d.load(); err != nil {
		return err
	}
	// A killed process may have written what it never synced, and the caller
	// will take all that it loads for durable.
	for _, s := range d.log.segments {
		if err := dirsync.Sync(d.file(s.name())); err != nil {
			return err
		}
	}
	return d.dir.Sync()
}

// Load implements Disk.
func (d *Directory) Load() (Contents, error) {
	if d.log.upcoming != nil {
		_, _ = d.log.upcoming() // It may be renaming a file.
	}
	contents, _, err := d.load()
	if err != nil {
		return Contents{}, d.refuse(err)
	}
	return contents, nil
}

// Recover implements Disk. It is no part of Open, because the caller may yet
// refuse the directory, and must then leave it as it was.
func (d *Directory) Recover() error {
	d.recovering.Lock()
	defer d.recovering.Unlock()
	if d.recovered {
		return nil
	}
	if err := d.log.rewriteTail(); err != nil {
		return err
	}
	// Only now is it certain that the device needs no older snapshot.
	d.removeStrays(d.log.head.Snapshot)
	d.recovered = true
	return nil
}

// Check implements Disk. A file that is open can still be written and synced
// after it has been deleted, so no write would notice.
func (d *Directory) Check() error {
	names := []string{formatName}
	for _, s := range d.log.segments {
		if s.end > d.log.oldest() {
			names = append(names, s.name())
		}
	}
	if index := d.log.head.Snapshot; index > 0 {
		names = append(names, snapshotName(index))
	}
	if d.HasStore() {
		names = append(names, StoreName)
	}
	for _, name := range names {
		// Any other error may pass, and a write will report it if it does not.
		if _, err := os.Stat(d.file(name)); errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	opened, openedErr := d.dir.Stat()
	named, namedErr := os.Stat(d.path)
	if openedErr == nil && namedErr == nil && !os.SameFile(opened, named) {
		return fmt.Errorf("another directory is in its place: %w", fs.ErrNotExist)
	}
	return nil
}

// SetIdentity implements Disk.
func (d *Directory) SetIdentity(identity Identity) error {
	if err := d.beginWrite(); err != nil {
		return err
	}
	d.log.head.Identity = identity
	return d.log.write(nil)
}

// Append implements Disk.
func (d *Directory) Append(state HardState, entries []Entry) error {
	if err := d.beginWrite(); err != nil {
		return err
	}
	return d.log.append(state, entries)
}

// UseSnapshot implements Disk.
func (d *Directory) UseSnapshot(state HardState, index uint64, keepLater bool) error {
	if err := d.beginWrite(); err != nil {
		return err
	}
	if _, err := os.Stat(d.file(snapshotName(index))); err != nil {
		return err
	}
	if err := d.log.compact(state, index, keepLater); err != nil {
		return err
	}
	d.removeSnapshotsBefore(index)
	return nil
}

func (d *Directory) beginWrite() error {
	if err := d.Recover(); err != nil {
		return err
	}
	return d.log.failure
}

func (d *Directory) file(name string) string { return filepath.Join(d.path, name) }

// String returns the directory's path.
func (d *Directory) String() string { return d.path }

// Close releases the directory.
func (d *Directory) Close() (err error) {
	d.background.Wait()
	if d.log != nil {
		d.log.close()
	}
	if d.dir != nil {
		err = errors.Join(dirlock.Unlock(d.dir), d.dir.Close())
	}
	return err
}
