package wal

import (
	"errors"
	"fmt"
	"os"
	"slices"
)

const (
	formatVersion = 1
	formatLine    = "shardkv data directory, format %d\n"

	formatName = "FORMAT"
	// unfinishedName is FORMAT until the log is complete. It tells a creation
	// that was cut short from a directory that has lost a file.
	unfinishedName = "FORMAT.new"

	directoryMode = 0o700
	fileMode      = 0o600
)

// checkOrCreate accepts a directory of this format, or makes an empty one so.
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
	var version int
	if _, err := fmt.Sscanf(string(text), formatLine, &version); err == nil && version > formatVersion {
		return tooNew(version)
	}
	if string(text) != fmt.Sprintf(formatLine, formatVersion) {
		return damaged("its %s file names no format", formatName)
	}
	return nil
}

// create may be cut short anywhere and run again: only its rename counts.
func (d *Directory) create() error {
	_ = d.dir.Chmod(directoryMode) // A mounted volume may belong to someone else.
	if err := os.WriteFile(d.file(unfinishedName), fmt.Appendf(nil, formatLine, formatVersion), fileMode); err != nil {
		return err
	}
	if err := errors.Join(syncPath(d.file(unfinishedName)), d.dir.Sync()); err != nil {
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
