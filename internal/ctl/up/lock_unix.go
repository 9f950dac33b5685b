//go:build unix

package up

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

func lock(dir *os.File) error {
	err := unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return fmt.Errorf("%s is in use by another kvctl up; stop that one, or name another directory", dir.Name())
	}
	return err
}
