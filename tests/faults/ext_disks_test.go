package faults

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/client"
)

// Disks that fail, fill up or run out of files.

func TestAFailedSyncThenARestartThenAPowerCut(t *testing.T) {
	simulateLayout(t, disks, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		w.machine("a").drive.SetFailing(true)
		require.ErrorIs(t, w.admin.Put(t.Context(), "unlucky", "only in the page cache"), client.ErrUnknownOutcome)
		w.endProcess("a")
		w.machine("a").drive.SetFailing(false)
		w.start("a")
		w.put("key", "acknowledged")

		w.restart("a")
		w.requireValue("key", "acknowledged")
	})
}

func TestWritesOutlastAShortageOfFiles(t *testing.T) {
	simulateLayout(t, disks, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		drive := w.machine("a").drive
		drive.SetOutOfFiles(true)
		time.AfterFunc(time.Second, func() { drive.SetOutOfFiles(false) })
		w.put("key", "waited")
		assert.Equal(t, 1, w.journal.count("a", "out-of-files"))

		// A server that is still waiting can be stopped.
		drive.SetOutOfFiles(true)
		require.Error(t, w.admin.Put(w.within(time.Second), "other", "never written"))
		w.endProcess("a")
		drive.SetOutOfFiles(false)
		w.start("a")
		w.requireValue("key", "waited")
	})
}
