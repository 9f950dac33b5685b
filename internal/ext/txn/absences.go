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
// Deleted keys cannot all be remembered, so deletions are counted by the key's hash.
// A version is two such counts, under different hashes. The key's own deletion changes
// both, and another key's hardly ever does: see TxnKey.IsUnchanged.
//
// The versions are no part of the state. Another process has other ones, which only
// makes a reader try again.
type absences struct {
	seed      maphash.Seed
	process   uint64
	deletions [2][buckets]uint32
}

const buckets = 4096

func (a *absences) reset() { *a = absences{seed: maphash.MakeSeed(), process: protocol.NewID()} }

func (a *absences) counts(key string) (first, second *uint32) {
	hash := maphash.String(a.seed, key)
	return &a.deletions[0][hash%buckets], &a.deletions[1][hash/buckets%buckets]
}

func (a *absences) noteDeletion(key string) {
	first, second := a.counts(key)
	*first++
	*second++
}

// versionOf takes the last config that changed this server, since the key may have
// been away meanwhile. Both that and a count only rise, so their sum does too.
func (a *absences) versionOf(key string, changedIn uint64) uint64 {
	first, second := a.counts(key)
	high := uint32(a.process>>32) + uint32(changedIn) + *first
	low := uint32(a.process) + uint32(changedIn) + *second
	return uint64(high)<<32 | uint64(low)
}
