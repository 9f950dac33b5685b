// Package dirlock keeps two processes from using one directory.
//
// The lock is on the directory itself and not on a file in it. So it ends with
// its process, even after a crash, and a directory that is refused gains no file.
package dirlock

import "errors"

// The reasons for which Lock fails, apart from the operating system's own errors.
var (
	ErrInUse       = errors.New("the directory is locked already")
	ErrUnsupported = errors.New("this operating system cannot lock a directory")
)
