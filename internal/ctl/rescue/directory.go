package rescue

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"shardkv/internal/durable/raftlog"
	"shardkv/internal/durable/storage"
	"shardkv/internal/durable/wal"
	"shardkv/internal/protocol"
	"shardkv/internal/replica"
	"shardkv/net"
	"shardkv/server"
)

// This file reads a stopped member's directory, and changes nothing in it. Only a
// server can apply a server's log. So one is started on a network in memory, and is
// then read like a server that has lost its controller.

// An OpenStore opens a disk store for reading only. It is a function so that only
// the programs that need it link Pebble.
type OpenStore func(dir string) (storage.DiskStore, error)

// A survivor is a directory that is being read.
type survivor struct {
	path   string
	disk   *wal.Directory
	rows   storage.DiskStore // nil for the memory store
	server *server.Server

	identity wal.Identity
	end      raftlog.Replayed
	config   protocol.Assignment
}

// open must be followed by close, even if it fails.
func (s *survivor) open(ctx context.Context, openStore OpenStore, network net.Network, address string) (err error) {
	// wal.Open would make a new data directory of an empty one.
	if _, err := os.Stat(filepath.Join(s.path, "FORMAT")); err != nil {
		return fmt.Errorf("%s is no data directory (%w); name the --data-dir of a server that has stopped", s.path, err)
	}
	if s.disk, err = wal.Open(s.path); err != nil {
		return err
	}
	contents, err := s.disk.Load()
	if err != nil {
		return err
	}
	s.identity = contents.Identity
	if role := s.identity.Role; role != "server" && role != "standalone server" {
		return fmt.Errorf("%s is not a server's directory, so it has no keys; name the --data-dir of a server", s.path)
	}
	if s.disk.HasStore() {
		s.rows, err = openStore(filepath.Join(s.path, wal.StoreName))
	}
	if err == nil {
		replay := func(member replica.Member) (replica.Log, error) { return s.replay(contents, member) }
		s.server, err = server.Start(ctx, server.Options{Listen: address, Network: network, Log: replay})
	}
	if err != nil {
		return fmt.Errorf("cannot read the keys in %s: %w; use another member's directory, or restore a backup", s.path, err)
	}
	return nil
}

func (s *survivor) replay(contents wal.Contents, member replica.Member) (_ replica.Log, err error) {
	if s.end, err = raftlog.Replay(s.disk, contents, s.rows, member); err != nil {
		return nil, err
	}
	records, release := member.Machine.Snapshot()
	defer release()
	for record := range records {
		if state, isState := record.(*protocol.ServerState); isState {
			s.config = state.Assignment
			break
		}
	}
	if s.config.Version.Number == 0 {
		return nil, errors.New("its server never got as far as joining a cluster")
	}
	log, err := replica.Opener(nil).Open(member)
	return idleLog{log}, err
}

// An idleLog runs no background tasks, so nothing expires and no lock is given up.
type idleLog struct{ replica.Log }

func (idleLog) Lead(ctx context.Context, _ func(context.Context)) { <-ctx.Done() }

// close has written nothing, so it has no error to report.
func (s *survivor) close() {
	if s.server != nil {
		s.server.Close()
	}
	if s.rows != nil {
		s.rows.Close()
	}
	if s.disk != nil {
		s.disk.Close()
	}
}
