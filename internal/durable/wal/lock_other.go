//go:build !unix

package wal

import "os"

func lock(*os.File) error {
	return refusal("cannot be locked on this operating system; use Linux or macOS, or run without a data directory")
}

func unlock(*os.File) error { return nil }
