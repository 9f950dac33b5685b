// Package upgrade keeps a cluster's version, which says what may be logged,
// stored and sent. The version only ever goes up.
//
//   - A new cluster starts at the newest version.
//   - An existing cluster stays where it is, whichever programs run it. Until it
//     is raised nothing newer is written, so any process can be put back.
//   - The operator's upgrade raises the controller, once every process is known to
//     speak the newer version. Each server follows at its next poll. A server that
//     has no controller is raised directly.
//
// The version is part of the replicated state. This package keeps it by wrapping
// the log and the state machine, so neither of those knows of it.
package upgrade

import (
	"context"
	"fmt"
	"iter"
	"sync/atomic"

	"shardkv/internal/protocol"
	"shardkv/internal/replica"
	"shardkv/internal/rpc"
)

// A Keeper holds the version for one member of a server or of the controller.
type Keeper struct {
	role    role
	version atomic.Uint64
	older   olderServers
	log     replica.Log
	member  replica.Member
}

type role int

const (
	controller    role = iota
	clusterServer      // takes its version from the controller
	loneServer         // stands alone, or is in a ring file
)

// ForController returns a controller's Keeper.
func ForController() *Keeper { return newKeeper(controller) }

// ForServer returns a server's Keeper.
func ForServer(hasController bool) *Keeper {
	if hasController {
		return newKeeper(clusterServer)
	}
	return newKeeper(loneServer)
}

func newKeeper(role role) *Keeper {
	k := &Keeper{role: role}
	k.version.Store(protocol.Version1)
	return k
}

// Version returns the cluster's version, as this member has it.
func (k *Keeper) Version() uint64 { return k.version.Load() }

// Wrap returns an Opener of the same log, with the version added to its state.
func (k *Keeper) Wrap(open replica.Opener) replica.Opener {
	return func(member replica.Member) (replica.Log, error) {
		member.Machine = machine{member.Machine, k}
		member.Version = k.Version
		member.Founding = k.startAtNewest
		log, err := open.Open(member)
		if err != nil {
			return nil, err
		}
		k.log, k.member = log, member
		return gatedLog{log, k}, nil
	}
}

// startAtNewest gives a new cluster its version. A new server may be joining an
// old cluster, so it waits to hear from its controller.
func (k *Keeper) startAtNewest() {
	if k.role != clusterServer {
		k.version.Store(protocol.NewestVersion)
	}
}

// raise logs a higher version.
func (k *Keeper) raise(ctx context.Context, version uint64) error {
	if version <= k.version.Load() {
		return nil
	}
	if version > protocol.NewestVersion {
		return rpc.OlderRelease(k.member.Address)
	}
	_, err := k.log.Propose(ctx, &protocol.RaiseVersion{Version: version})
	return err
}

// A gatedLog refuses what the cluster's version does not allow.
type gatedLog struct {
	replica.Log
	keeper *Keeper
}

func (l gatedLog) Propose(ctx context.Context, command protocol.Message) (protocol.Message, error) {
	// An older member could not apply the command, and would fall behind for good.
	if have := l.keeper.version.Load(); have < protocol.NewestVersion {
		if needed := protocol.NeededVersion(command); needed > have {
			return nil, protocol.Refuse(protocol.Invalid, "this needs cluster version %d, and the cluster is at version %d; restart every process with the newer programs, and then run upgrade", needed, have)
		}
	}
	return l.Log.Propose(ctx, command)
}

// A machine is a state machine with a version.
type machine struct {
	replica.Machine
	keeper *Keeper
}

func (m machine) Apply(command protocol.Message) (protocol.Message, error) {
	if raise, isRaise := command.(*protocol.RaiseVersion); isRaise {
		if err := checkKnown(raise.Version); err != nil {
			return nil, err
		}
		m.keeper.version.Store(max(m.keeper.version.Load(), raise.Version))
		return &protocol.Done{}, nil
	}
	return m.Machine.Apply(command)
}

func checkKnown(version uint64) error {
	if version > protocol.NewestVersion {
		return fmt.Errorf("the cluster is at version %d, and this program is of an older release, which knows only version %d; restart it with the newer program", version, protocol.NewestVersion)
	}
	return nil
}

// Snapshot puts the version first. At version 1 it adds nothing, so that the
// first release can read the snapshot.
func (m machine) Snapshot() (iter.Seq2[protocol.Message, error], func()) {
	version := m.keeper.version.Load()
	records, release := m.Machine.Snapshot()
	if version == protocol.Version1 {
		return records, release
	}
	return func(yield func(protocol.Message, error) bool) {
		if yield(&protocol.RaiseVersion{Version: version}, nil) {
			records(yield)
		}
	}, release
}

func (m machine) Restore(records iter.Seq2[protocol.Message, error]) error {
	version := uint64(protocol.Version1)
	err := m.Machine.Restore(func(yield func(protocol.Message, error) bool) {
		for record, err := range records {
			if raise, isRaise := record.(*protocol.RaiseVersion); isRaise {
				version = raise.Version
				if err = checkKnown(version); err == nil {
					continue
				}
				record = nil
			}
			if !yield(record, err) {
				return
			}
		}
	})
	if err == nil {
		m.keeper.version.Store(version)
	}
	return err
}
