//go:build linux || darwin

package storage

import (
	"io/fs"
	"path/filepath"
	"syscall"
)

// watchSpace returns the function that says how many bytes are free in dir's file system,
// and how many dir uses. It returns nil if the file system does not say.
func watchSpace(dir string) func() (free, used int64) {
	var first syscall.Statfs_t
	if syscall.Statfs(dir, &first) != nil || first.Blocks == 0 {
		return nil
	}
	return func() (free, used int64) {
		var now syscall.Statfs_t
		if syscall.Statfs(dir, &now) != nil {
			now = first // The directory is gone, which the log will report.
		}
		// A file may be deleted during the walk, and then uses nothing.
		_ = filepath.WalkDir(dir+"/", func(_ string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				if info, err := entry.Info(); err == nil {
					used += info.Size()
				}
			}
			return nil
		})
		return int64(min(now.Bavail*uint64(now.Bsize), 1<<60)), used
	}
}
