package wal

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"shardkv/internal/durable/dirsync"
)

const (
	// A directory is created with the first format, and is raised with its cluster's
	// version. The files are the same in both. Format 2 may hold commands and
	// records that the first release cannot read.
	firstFormat = 1
	// StoreFormat is that of a directory whose rows are in the disk store, whatever its
	// cluster's version. That store has the subdirectory StoreName.
	StoreFormat  = 3
	StoreName    = "store"
	newestFormat = StoreFormat
	formatLine   = "shardkv data directory, format %d\n"

	formatName = "FORMAT"
	// unfinishedName is FORMAT until the log is complete. It tells a creation
	// that was cut short from a directory that has lost a file.
	unfinishedName = "FORMAT.new"

	directoryMode = 0o700
	fileMode      = 0o600
)

// checkOrCreate accepts a directory of a known format, or makes an empty one so.
func (d *Directory) checkOrCreate() error {
	names, err := d.names()
	if err != nil {
		return err
	}
	unfinished := slices.Contains(names, unfinishedName)
	switch {
	case slices.Contains(names, formatName) && slices.Contains(names, "log.db"):
		return errUnreleased
	case slices.Contains(names, formatName):
		return d.checkFormat()
	case len(numbersIn(names, segmentPrefix)) > 0 && !unfinished:
		return damaged("it has a log but no %s file", formatName)
	}
	for _, name := range names {
		// A volume's top directory comes with lost+found.
		if name != "lost+found" && (!unfinished || !slices.Contains([]string{unfinishedName, blankName, segmentName(firstSector)}, name)) {
			return foreign(name)
		}
	}
	return d.create()
}

func (d *Directory) checkFormat() error {
	text, err := os.ReadFile(d.file(formatName))
	if err != nil {
		return err
	}
	if _, err := fmt.Sscanf(string(text), formatLine, &d.format); err == nil && d.format > newestFormat {
		return tooNew(d.format)
	}
	if d.format < firstFormat || string(text) != fmt.Sprintf(formatLine, d.format) {
		return damaged("its %s file names no format", formatName)
	}
	return nil
}

// HasStore reports whether the directory has StoreFormat.
func (d *Directory) HasStore() bool { return d.format == StoreFormat }

// IsNew reports whether no member has used the directory yet.
func (d *Directory) IsNew() bool { return d.log.head.Identity.MemberID == 0 }

// Identity says whose the directory is.
func (d *Directory) Identity() Identity { return d.log.head.Identity }

// RaiseFormat implements Disk.
func (d *Directory) RaiseFormat(format uint64) error {
	if format <= d.format {
		return nil
	}
	if format > newestFormat {
		return fmt.Errorf("this program does not know format %d", format)
	}
	if err := d.beginWrite(); err != nil {
		return err
	}
	file, err := os.OpenFile(d.file(formatName+temporarySuffix), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, fileMode)
	if err != nil {
		return err
	}
	err = d.publish(file, formatName, func(w io.Writer) error {
		_, err := fmt.Fprintf(w, formatLine, format)
		return err
	})
	if err == nil {
		d.format = format
	}
	return err
}

// create may be cut short anywhere and run again: only its rename counts.
func (d *Directory) create() error {
	d.format = firstFormat
	_ = d.dir.Chmod(directoryMode) // A mounted volume may belong to someone else.
	if err := os.WriteFile(d.file(unfinishedName), fmt.Appendf(nil, formatLine, d.format), fileMode); err != nil {
		return err
	}
	if err := errors.Join(dirsync.Sync(d.file(unfinishedName)), d.dir.Sync()); err != nil {
		return err
	}
	first := segment{firstSector, firstSector + shortSegment}
	if err := d.createSegment(first); err != nil {
		return err
	}
	l := &log{dir: d, next: firstSector, segments: []segment{first}}
	defer l.close()
	if err := l.write(nil); err != nil {
		return err
	}
	return d.rename(d.file(unfinishedName), formatName)
}
