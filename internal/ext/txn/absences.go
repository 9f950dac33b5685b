package txn

import (
	"hash/maphash"

	"shardkv/internal/protocol"
)

// absences gives an absent key a version, as a tag does a present one.
//
// A transaction that only reads takes no locks. It reads its keys twice, and is done
// if nothing has changed. Without a version, a key that was made and deleted again
// between the two reads would look unchanged.
//
// The versions are no part of the state. Another process has other ones, which only
// makes a reader try again.
type absences struct {
	seed      maphash.Seed
	process   uint64
	deletions [1024]uint64 // by the hash of the key
}

func (a *absences) reset() { *a = absences{seed: maphash.MakeSeed(), process: protocol.NewID()} }

func (a *absences) bucket(key string) *uint64 {
	return &a.deletions[maphash.String(a.seed, key)%uint64(len(a.deletions))]
}

func (a *absences) noteDeletion(key string) { *a.bucket(key)++ }

// versionOf takes the last config that changed this server, since the key may have
// been away meanwhile. Both numbers only rise, so their sum does too.
func (a *absences) versionOf(key string, changedIn uint64) uint64 {
	return a.process + changedIn + *a.bucket(key)
}
