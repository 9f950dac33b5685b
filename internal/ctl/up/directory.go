package up

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"shardkv/internal/durable/dirlock"
	"shardkv/internal/durable/dirsync"
)

// openDirectory locks a cluster's directory until it is closed.
func openDirectory(path string) (*os.File, error) {
	if err := dirsync.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := lock(dir); err != nil {
		dir.Close()
		return nil, err
	}
	return dir, nil
}

func lock(dir *os.File) error {
	err := dirlock.Lock(dir)
	switch {
	case errors.Is(err, dirlock.ErrInUse):
		return fmt.Errorf("%s is in use by another kvctl up; stop that one, or name another directory", dir.Name())
	case errors.Is(err, dirlock.ErrUnsupported):
		return nil // Each member locks its own folder, and will explain the problem.
	}
	return err
}

// emptied lists the members' folders that have lost their contents. It fails if
// too few of some group are left to fill the others again.
func emptied(dir string, layout *Layout) ([]string, error) {
	var all []string
	for _, group := range layout.groups() {
		var paths []string
		for i := range group.Members {
			path := filepath.Join(dir, group.directory(i))
			if entries, err := os.ReadDir(path); os.IsNotExist(err) || err == nil && len(entries) == 0 {
				paths = append(paths, path)
			}
		}
		if len(paths) > len(group.Members)/2 {
			return nil, fmt.Errorf("%s has lost the data of %d of its %d members, such as %s; restore all of %s from a backup",
				group.Name, len(paths), len(group.Members), paths[0], dir)
		}
		all = append(all, paths...)
	}
	return all, nil
}
