package faults

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestALossIsReportedOnlyIfThereMayHaveBeenKeys(t *testing.T) {
	forceOut := func(w *world) {
		w.kill("a")
		time.Sleep(2 * time.Second)
		require.NoError(w.t, w.admin.ForceLeave(w.t.Context(), "a:1"))
	}
	for what, c := range map[string]struct {
		act    func(*world)
		losses int
	}{
		"stopped":    {func(w *world) { require.NoError(w.t, w.shutDown("a")); w.start("a") }, 0},
		"killed":     {func(w *world) { w.restart("a") }, 0},
		"forced out": {forceOut, 0},
		"killed right after its first write": {func(w *world) {
			w.put("apple", "red")
			w.restart("a")
		}, 1},
		"killed right after its first move": {func(w *world) {
			w.put("zebra", "striped")
			w.assign("a", "[N, Z]")
			w.restart("a")
		}, 1},
		"written to after a restart that a caller sat through": {func(w *world) {
			kv := w.dialServer("a")
			w.kill("a")
			put := inBackground(func() error { return kv.Put(w.t.Context(), "apple", "red") })
			w.start("a")
			require.NoError(w.t, put())
			w.restart("a")
		}, 1},
		"written to while cut off from the controller": {func(w *world) {
			kv := w.dial("caller")
			heal := w.net.Block("a", controller)
			require.NoError(w.t, kv.Put(w.t.Context(), "apple", "red"))
			w.kill("a")
			heal()
			w.start("a")
		}, 1},
	} {
		t.Run(what, func(t *testing.T) {
			simulate(t, []string{"a", "b"}, func(t *testing.T, w *world) {
				w.assign("a", "[0, M]")
				w.assign("b", "[N, Z]")
				c.act(w)
				w.wait()
				assert.Len(t, w.status().Losses, c.losses)
			})
		})
	}
}
