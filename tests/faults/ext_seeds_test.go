//go:build !race

package faults

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

// rare are the events that the seeds must reach between them. A suite that
// never got there would pass for the wrong reason.
var rare = map[string]string{
	"move-sent":          "a move that committed",
	"move-aborted":       "an aborted move",
	"commit-lost":        "a Commit that lost its race",
	"retry":              "a duplicate write recognised where it was applied",
	"retry-inherited":    "a duplicate write recognised at a new holder",
	"write-waited":       "a write that waited on a freeze",
	"batch-struck":       "a batch of calls, or its reply, lost or late",
	"unknown-outcome":    "a write with an unknown outcome",
	"clean-restart":      "a server that drained and came back",
	"condition-failed":   "a conditional write that lost a race",
	"condition-held":     "a conditional write that was made",
	"crash":              "a crash that lost what was not synced",
	"failed-sync":        "a failed sync, then a restart, then a power cut",
	"replacement":        "a member replaced by an empty one",
	"grown":              "a group that gained a member",
	"shrunk":             "a group that lost a member",
	"move-orphaned":      "a move aborted by a new leader or a restarted server",
	"crowd":              "servers that joined at once and left at once",
	"move-throttled":     "a move that had to slow its writers",
	"stranger":           "another cluster's server at a known address",
	"scan-complete":      "a scan that ran to its end",
	"rebalanced":         "a step that the balancer took",
	"consolidated":       "holdings joined into one",
	"snapshot-installed": "a member caught up by a snapshot",
	"txn-committed":      "a transaction that committed",
	"txn-repeated":       "a transaction that ran again after a conflict",
	"txn-unknown":        "a transaction with an unknown outcome",
	"txn-wounded":        "a transaction aborted by an older call",
	"txn-abandoned":      "a silent client's transaction aborted by its home",
	"txn-recovered":      "a silent client's transaction finished by its home",
	"client-killed":      "a client killed in the middle of a transaction",
	"lock-moved":         "a lock sent in a move",
	"pending-moved":      "a pending record sent in a move",
	"committed-moved":    "a committed record sent in a move",
	"audit":              "a read-only transaction that added up the bank",
	"deadline-moved":     "a deadline sent in a move",
	"seen-expired":       "a key seen to have expired",
	"clock-stepped":      "a wall clock set forward or back",
	"followed":           "a change that reached a follower",
	"follower-afresh":    "a follower told to scan again",
}

func TestRandomFaults(t *testing.T) {
	const enough = 200 // Fewer seeds may well miss a rare event.
	reached := runSeeds(t, enough)
	if t.Failed() || *oneSeed >= 0 || 0 < *seeds && *seeds < enough {
		return
	}
	for _, event := range slices.Sorted(maps.Keys(rare)) {
		t.Logf("%7d times: %s", reached[event], rare[event])
		assert.Positive(t, reached[event], "no seed reached %s", rare[event])
	}
}
