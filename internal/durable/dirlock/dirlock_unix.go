//go:build unix

package dirlock

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// Lock locks an open directory, or returns ErrInUse. It does not wait.
func Lock(dir *os.File) error {
	err := unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return ErrInUse
	}
	return err
}

// Unlock ends the lock at once. Closing dir may not: a child process that is
// being started shares the descriptor for a moment, and so keeps the lock.
func Unlock(dir *os.File) error { return unix.Flock(int(dir.Fd()), unix.LOCK_UN) }
