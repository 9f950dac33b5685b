package resp

import (
	"time"

	"shardkv/common"
	"shardkv/internal/security/token"
)

// Every bound on what a client can cost us.
const (
	maxConnections = 10_000
	maxIdleWorkers = 1024

	// One request. The largest is an MSET of a whole batch.
	maxLineBytes    = 64 << 10
	maxWordBytes    = common.MaxValueBytes
	maxWords        = 1 + 2*common.MaxBatchKeys
	maxRequestBytes = common.MaxBatchBytes + maxLineBytes
	maxNameBytes    = 1 << 10
	bufferBytes     = 16 << 10

	// A connection that has yet to authenticate. The timeout also bounds a TLS handshake.
	maxWordsBeforeAuth     = 10
	maxWordBytesBeforeAuth = token.MaxBytes
	maxCommandsBeforeAuth  = 100
	authTimeout            = 30 * time.Second

	// SCAN.
	maxScanKeys      = 10_000
	maxPatternBytes  = 2*common.MaxKeyBytes + 1 // the longest key, all escaped, and a star
	cursorTableBytes = 16 << 20
	cursorOverhead   = 128

	// KEYS and RANDOMKEY.
	maxKeysReplyBytes = 128 << 20
	randomPageKeys    = 100

	// A MULTI block or a script. The bytes bound its commands, its keys and values, and
	// its reply, each by itself. Package script has a script's other limits.
	maxDraftBytes    = common.MaxBatchBytes
	maxBitOpBytes    = 256 << 20
	maxTasksTogether = 128
	scriptCacheBytes = 4 << 20 // of source
	scriptOverhead   = 1 << 10
	maxDescribed     = 1000 // by one COMMAND

	// A connection has this many slots for its commands under way. A command takes
	// a slot for each of the largest values that its reply could hold.
	window = 32

	// Memory held for requests and replies; see account.
	privateBytes = 64 << 10
	pauseBytes   = 128 << 20
	sharedBytes  = 1 << 30
	wordOverhead = 64      // a string's header, and its key's entry in a pipeline
	callOverhead = 4 << 10 // a goroutine

	// A client that owes us the rest of a request, or has replies to read, must
	// get through paceBytes in every stallTimeout. An idle one may stay for ever.
	paceBytes    = 64 << 10
	stallTimeout = 30 * time.Second

	// The cluster has this long to answer a call, and a little more if it failed
	// as part of a batch.
	callTimeout    = 10 * time.Second
	lastTryTimeout = time.Second

	// A time limit may be longer by this much, which saves setting most timers.
	timerSlack = 100 * time.Millisecond

	lingerTimeout = 500 * time.Millisecond
)
