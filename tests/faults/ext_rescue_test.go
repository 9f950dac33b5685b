package faults

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/internal/ctl/rescue"
	"shardkv/internal/protocol"
	"shardkv/internal/sim/simnet"
)

// A controller that has forgotten its servers, and the rescue of their keys.

func TestControllerWithoutADiskIsRestarted(t *testing.T) {
	simulate(t, two, func(t *testing.T, w *world) {
		w.assign("a", "[A, M]")
		w.assign("b", "[N, Z]")
		low, high := w.fill("apple", 1500), w.fill("pear", 3)
		w.kill(controller)
		w.start(controller)
		w.awaitEvent("a", "stranger")
		w.awaitEvent("b", "stranger")
		time.Sleep(time.Minute)

		assert.Equal(t, low, w.keysOn("a"))
		assert.Equal(t, high, w.keysOn("b"))
		assert.Len(t, w.status().Warnings, 2)
		w.requireValue("pear0002", high["pear0002"]) // A connected client is still served.

		maps.Copy(low, high)
		assert.Equal(t, low, w.rescueInto("c", two))
	})
}

func TestRescueOfAMoveInFlight(t *testing.T) {
	// Each case starts with b about to commit its move of "old" to a.
	for story, c := range map[string]struct {
		then func(w *world, commit *trap)
		want string
	}{
		"nothing is committed": {func(*world, *trap) {}, "old"},
		"the receiver never hears": {func(w *world, commit *trap) {
			w.net.Block(controller, "a")
			commit.release()
			w.awaitEvent("b", "move-sent")
		}, "old"},
		"the sender never hears": {writeUnheardBySender, "new"},
		"the sender never hears, and the receiver freezes in turn": {func(w *world, commit *trap) {
			writeUnheardBySender(w, commit)
			next := w.trap(func(p simnet.Packet) bool { return lastChunk(p) && p.From == "a" }, held)
			w.move("c", "[A, Z]")
			next.await()
		}, "new"},
		"the receiver never hears of an abort": {func(w *world, _ *trap) {
			w.net.Block(controller, "a")
			w.move("b", "[A, Z]")
			w.put("key", "new")
		}, "new"},
	} {
		for _, order := range [][]string{three, {"c", "b", "a"}} {
			t.Run(fmt.Sprint(story, order), func(t *testing.T) {
				simulate(t, three, func(t *testing.T, w *world) {
					w.assign("b", "[A, Z]")
					w.put("key", "old")
					commit := w.trap(request[*protocol.Commit], held)
					w.move("a", "[A, Z]")
					commit.await()
					c.then(w, commit)
					w.restart(controller)
					assert.Equal(t, map[string]string{"key": c.want}, w.rescueInto("d", order))
				})
			})
		}
	}
}

func writeUnheardBySender(w *world, commit *trap) {
	w.net.Block(controller, "b")
	commit.release()
	require.NoError(w.t, w.dial("caller").Put(w.t.Context(), "key", "new"))
}

// rescueInto takes the way out that stranded servers name, and returns what it saved.
func (w *world) rescueInto(host string, stranded []string) map[string]string {
	w.start(host)
	w.admin = w.dial("admin")
	w.assign(host, "[0, Z]")
	var members [][]string
	for _, old := range stranded {
		members = append(members, []string{name(old)})
	}
	copied, err := rescue.Copy(w.t.Context(), w.net.Host("admin"), members, w.admin)
	require.NoError(w.t, err)
	require.Len(w.t, w.keysOn(host), copied)
	return w.keysOn(host)
}
