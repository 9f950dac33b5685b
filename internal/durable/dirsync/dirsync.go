// Package dirsync makes new names survive a power cut. Syncing a file saves only
// its bytes. Its name is part of its directory, which needs a sync of its own.
package dirsync

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

// MkdirAll is os.MkdirAll, and syncs each directory that it adds to.
func MkdirAll(path string, mode fs.FileMode) error {
	parent := filepath.Dir(filepath.Clean(path))
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) || parent == path {
		return err
	}
	if err := MkdirAll(parent, mode); err != nil {
		return err
	}
	if err := os.Mkdir(path, mode); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return Sync(parent)
}

// Sync syncs the directory or the file at path.
func Sync(path string) error {
	if runtime.GOOS == "windows" {
		return nil // Windows cannot sync what is open only for reading.
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}
