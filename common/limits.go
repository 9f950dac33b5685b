package common

import "time"

// Input past one of these limits is refused with ErrInvalid.
const (
	MaxKeyBytes   = 4096
	MaxValueBytes = 16 << 20 // also after an Append
	MaxBatchKeys  = 100_000  // in one MultiGet or MultiPut
	MaxBatchBytes = 64 << 20 // its keys and values together
	MaxServers    = 4096
	MaxShards     = 250_000
)

// One transaction may read and write this many keys, and its keys and new values
// may have this many bytes together.
const (
	MaxTransactionKeys  = 10_000
	MaxTransactionBytes = 32 << 20
)

// MaxLifetime is the longest that a key can be given: 100 years.
const MaxLifetime = 36525 * 24 * time.Hour
