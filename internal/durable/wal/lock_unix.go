//go:build unix

package wal

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// lock locks the directory itself, so that a refused one gains no file. The
// lock ends with the process.
func lock(dir *os.File) error {
	err := unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return errInUse
	}
	return err
}

// unlock does not leave it to Close: a child being forked shares the descriptor.
func unlock(dir *os.File) error { return unix.Flock(int(dir.Fd()), unix.LOCK_UN) }
