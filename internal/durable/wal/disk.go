// Package wal keeps one member's log and snapshots in a data directory. It
// knows nothing of what they mean.
package wal

import (
	"errors"
	"io"
	"syscall"
)

// SectorSize is the least space that a write takes.
const SectorSize = sectorSize

// A Disk is what a member remembers across a crash. A method that returns nil
// has synced what it wrote, and one that is interrupted has done all of it or
// none. WriteSnapshot and OpenSnapshot may run beside any other call; the rest
// are called by one goroutine at a time.
//
// After a write to the log has failed, no other succeeds. The exception is a
// shortage: the caller may then repeat the same call, but must make no other.
type Disk interface {
	// Load checks and returns everything but the snapshot's bytes. It writes
	// nothing. A new Disk has zero Contents.
	Load() (Contents, error)
	// Recover makes durable all that Load returned, which after a failed sync it
	// may not be. Call it before any promise is made on the strength of that.
	Recover() error
	// Check returns fs.ErrNotExist if something that a restart needs has been deleted.
	Check() error
	SetIdentity(identity Identity) error
	// RaiseFormat makes programs that know only lower formats refuse the Disk. It
	// writes nothing unless format is higher than the Disk's.
	RaiseFormat(format uint64) error
	// Append saves state, and entries, which may be none. They are consecutive,
	// and replace every stored entry from their first index on.
	Append(state HardState, entries []Entry) error

	// WriteSnapshot stores what write produces, unless it fails. The snapshot
	// counts for nothing until UseSnapshot.
	WriteSnapshot(index uint64, write func(io.Writer) error) error
	OpenSnapshot(index uint64) (io.ReadSeekCloser, error)
	// UseSnapshot saves state, makes a written snapshot the current one, and
	// deletes older ones. It deletes the entries up to index, and unless keepLater
	// the later ones too.
	UseSnapshot(state HardState, index uint64, keepLater bool) error

	// String names the Disk in a message: its path.
	String() string
	Close() error
}

// IsShortage reports whether err only means that a file could not be opened,
// because too many are open just now.
func IsShortage(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

// Contents are a Disk's records.
type Contents struct {
	Identity Identity
	State    HardState
	Snapshot uint64  // the current one's index, or 0
	Entries  []Entry // consecutive, from Snapshot+1
}

// An Identity says whose a Disk is.
type Identity struct {
	Role     string // the kind of program
	Name     string // the server's name in its cluster, if it has one
	Address  string
	Ring     uint64 // the fingerprint of its ring file, if it has one
	Size     uint64 // of the group as this member first started, or 0 if it was added; the roster has today's
	MemberID uint64 // drawn for this Disk, so that an emptied one is a new member
	GroupID  uint64 // 0 until the group has been founded
}

// HardState is what Raft must not forget besides its log.
type HardState struct{ Term, Vote, Commit uint64 }

// An Entry is one record of the log.
type Entry struct {
	Index, Term uint64
	Kind        uint8
	Data        []byte
}
