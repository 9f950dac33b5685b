package wal

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
)

const snapshotPrefix = "snapshot-"

func snapshotName(index uint64) string { return numberedName(snapshotPrefix, index) }

// WriteSnapshot implements Disk.
func (d *Directory) WriteSnapshot(index uint64, write func(io.Writer) error) error {
	if err := d.Recover(); err != nil {
		return err
	}
	file, err := os.CreateTemp(d.path, snapshotName(index)+"-*"+temporarySuffix)
	if err != nil {
		return err
	}
	return d.publish(file, snapshotName(index), write)
}

// OpenSnapshot implements Disk. The snapshot stays readable if it is deleted meanwhile.
func (d *Directory) OpenSnapshot(index uint64) (io.ReadSeekCloser, error) {
	file, err := os.Open(d.file(snapshotName(index)))
	if err != nil {
		return nil, err
	}
	return file, nil
}

func (d *Directory) checkSnapshot(index uint64) error {
	if index == 0 {
		return nil
	}
	_, err := os.Stat(d.file(snapshotName(index)))
	if errors.Is(err, fs.ErrNotExist) {
		return damaged("%s is missing", snapshotName(index))
	}
	return err
}

func (d *Directory) removeSnapshotsBefore(current uint64) {
	names, _ := d.names()
	for _, index := range numbersIn(names, snapshotPrefix) {
		if index < current {
			d.remove(snapshotName(index))
		}
	}
}

// removeStrays must not run while a snapshot or a segment is being written.
func (d *Directory) removeStrays(current uint64) {
	names, _ := d.names()
	for _, index := range numbersIn(names, snapshotPrefix) {
		if index != current {
			d.remove(snapshotName(index))
		}
	}
	for _, name := range names {
		if name == blankName || strings.HasPrefix(name, snapshotPrefix) && strings.HasSuffix(name, temporarySuffix) {
			d.remove(name)
		}
	}
}
