package wal

import (
	"errors"
	"fmt"
)

// A refusal says what is wrong with a directory, and what to do. It completes
// "data directory PATH".
type refusal string

func (r refusal) Error() string { return string(r) }

const errInUse = refusal("is in use by another process; stop that process, or choose another directory")

const errUnreleased = refusal("has a log.db, which only builds from before the first release write; start it with that build, and copy its keys with kvctl rescue")

func damaged(format string, args ...any) error {
	return refusal("is damaged: " + fmt.Sprintf(format, args...) +
		"; restore it from a backup or, in a group, replace this member")
}

func tooNew(format uint64) error {
	return refusal(fmt.Sprintf("has format %d, and this program reads only format %d and older; run the newer version of shardkv that wrote it",
		format, newestFormat))
}

func foreign(name string) error {
	return refusal(fmt.Sprintf("is not empty and not shardkv's: it holds %q; choose a new or empty directory", name))
}

// refuse makes one sentence of a failure to open or load.
func (d *Directory) refuse(err error) error {
	if _, ok := errors.AsType[refusal](err); ok {
		return fmt.Errorf("data directory %s %w", d.path, err)
	}
	return fmt.Errorf("data directory %s cannot be opened: %w; check the path, its permissions and the free space", d.path, err)
}
