//go:build !unix

package dirlock

import "os"

// Lock returns ErrUnsupported.
func Lock(*os.File) error { return ErrUnsupported }

// Unlock does nothing, since nothing can have been locked.
func Unlock(*os.File) error { return nil }
