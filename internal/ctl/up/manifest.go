package up

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"shardkv/internal/rpc"
)

const (
	manifestName    = "cluster.json"
	draftName       = manifestName + ".new"
	manifestVersion = 1
)

// A manifest is what a cluster's directory says about the whole. It is written
// before any member starts, so a first start that is cut short can be finished.
type manifest struct {
	Version int  `json:"version"`
	Ready   bool `json:"ready"` // the keyspace has been spread, and must never be again
	Layout
}

// readManifest returns nil if dir is free for a new cluster.
func readManifest(dir string) (*manifest, error) {
	path := filepath.Join(dir, manifestName)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, checkUnused(dir)
	}
	if err != nil {
		return nil, err
	}
	var m manifest
	err = json.Unmarshal(data, &m)
	if m.Version > manifestVersion {
		return nil, fmt.Errorf("%s has version %d, and this program reads version %d; use a newer kvctl", path, m.Version, manifestVersion)
	}
	if err == nil {
		err = m.check()
	}
	if err != nil {
		return nil, fmt.Errorf("%s is damaged (%w); restore it from a backup", path, err)
	}
	return &m, nil
}

func checkUnused(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if name := entry.Name(); name != draftName && name != "lost+found" {
			return fmt.Errorf("%s holds %s but no %s, so it is not the directory of a cluster; name that one, or an empty one", dir, name, manifestName)
		}
	}
	return nil
}

func (m *manifest) check() error {
	if m.Version != manifestVersion || len(m.Servers) == 0 || len(m.Controller.Members) == 0 {
		return errors.New("it lacks a version, a controller or servers")
	}
	var seen []string
	for _, group := range m.groups() {
		if !filepath.IsLocal(group.Name) || len(group.Members) != len(m.Controller.Members) {
			return fmt.Errorf("the group %q has a wrong name or size", group.Name)
		}
		for _, member := range group.Members {
			if normal, err := rpc.ParseAddress(member); err != nil || normal != member || slices.Contains(seen, member) {
				return fmt.Errorf("the address %q is wrong or repeated", member)
			}
			seen = append(seen, member)
		}
	}
	return nil
}

// write replaces the manifest in dir, wholly or not at all.
func (m *manifest) write(dir *os.File) error {
	data, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		return err
	}
	draft, err := os.Create(filepath.Join(dir.Name(), draftName))
	if err != nil {
		return err
	}
	_, err = draft.Write(append(data, '\n'))
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), filepath.Join(dir.Name(), manifestName)); err != nil {
		return err
	}
	return dir.Sync()
}
