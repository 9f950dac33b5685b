package faults

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/internal/cli/commands"
	"shardkv/internal/cli/console"
	"shardkv/internal/cli/repl"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
	"shardkv/internal/sim/simnet"
	"shardkv/server"
)

// Groups that grow, shrink and move.

var loners = layout{controller: onDisk, "a": onDisk}

// retired owns the machines that are no longer in any group.
const retired = "retired"

func groupName(owner string) string {
	if owner == controller {
		return controller
	}
	return name(owner)
}

// prepareNewcomer makes an empty machine that will add itself to a group when it starts.
func (w *world) prepareNewcomer(owner, host string) {
	via := names(w.hosts(controller))
	w.change(host, func(m *machine) { *m = machine{owner: owner, equipment: equipment{drive: newDrive(), addVia: via}} })
}

// voters returns the hosts that status lists in a group.
func (w *world) voters(owner string) (hosts []string) {
	status, _ := w.admin.Status(w.within(2 * time.Second)) // Without an answer, nobody is listed.
	for _, group := range append(status.Servers, status.Controller) {
		for _, member := range group.Members {
			if group.Name == groupName(owner) {
				hosts = append(hosts, strings.TrimSuffix(member.Address, ":1"))
			}
		}
	}
	slices.Sort(hosts)
	return hosts
}

func (w *world) awaitVoters(owner string) {
	w.t.Helper()
	w.await("the members of "+owner, func() bool { return slices.Equal(w.voters(owner), w.hosts(owner)) })
}

// grow adds all the hosts at once.
func (w *world) grow(owner string, hosts ...string) {
	w.t.Helper()
	for _, host := range hosts {
		w.prepareNewcomer(owner, host)
	}
	w.start(hosts...)
	w.awaitVoters(owner)
}

func (w *world) tryRemove(owner, host string) error {
	return w.admin.RemoveMember(w.t.Context(), groupName(owner), name(host))
}

func (w *world) retire(host string) {
	w.kill(host)
	w.change(host, func(m *machine) { m.owner = retired })
}

// removeEach removes running members one by one, and sees each of them give up.
func (w *world) removeEach(owner string, hosts ...string) {
	w.t.Helper()
	for _, host := range hosts {
		w.change(host, func(m *machine) { m.leaving = true })
		require.NoError(w.t, w.tryRemove(owner, host))
		w.awaitEvent(host, "removed")
		w.retire(host)
	}
	w.awaitVoters(owner)
}

// claim keeps other faults from stopping a host, and reports whether none is doing so now.
func (n *nemesis) claim(host string) (release func(), claimed bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.down[host] {
		return nil, false
	}
	n.down[host] = true
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.down, host)
	}, true
}

// resize adds a member to a group, or removes one, or does both in turn.
func (n *nemesis) resize(random *rand.Rand) {
	w := n.world
	// The other servers leave the cluster now and then, and nobody can find their groups meanwhile.
	owner := pick(random, []string{controller, n.servers[len(n.servers)-1]})
	if w.machine(w.hosts(owner)[0]).drive == nil {
		return
	}
	size := len(w.hosts(owner))
	if size == 1 || size < 5 && random.IntN(3) > 0 {
		n.addMember(owner)
	}
	if hosts := w.hosts(owner); len(hosts) > 1 && random.IntN(3) > 0 {
		n.removeMember(owner, pick(random, hosts))
	}
}

// retry repeats an operator's step, which the other faults may hold up for long.
func (n *nemesis) retry(step func() error) {
	assert.NoError(n.world.t, rpc.Retry(n.world.within(2*time.Minute), rpc.NeverFinal, step))
}

func (n *nemesis) addMember(owner string) {
	w := n.world
	var host string
	for number := 4; host == "" || slices.Contains(w.hosts(), host); number++ {
		host = fmt.Sprint(owner, number)
	}
	release, _ := n.claim(host)
	w.prepareNewcomer(owner, host)
	if !assert.NoError(w.t, w.tryStart(host), "adding %s", host) {
		return
	}
	release()
	n.retry(func() error {
		if !slices.Contains(w.voters(owner), host) {
			return fmt.Errorf("%s has no vote", host)
		}
		return nil
	})
	w.journal.Note("faults", "grown", host+" is a member")
}

func (n *nemesis) removeMember(owner, host string) {
	w := n.world
	if owner == controller && !strings.ContainsAny(host, "456789") && len(w.hosts(owner)) < 4 {
		return // A caller that has been cut off meanwhile must still know one of the members.
	}
	if _, claimed := n.claim(host); !claimed {
		return
	}
	w.change(host, func(m *machine) { m.leaving = true })
	n.retry(func() error {
		err := w.tryRemove(owner, host)
		if err != nil && strings.Contains(err.Error(), "has no member at") {
			return nil // An earlier attempt has worked.
		}
		return err
	})
	w.await(host+" to give up", func() bool { return w.machine(host).failure != nil })
	w.retire(host)
	w.journal.Note("faults", "shrunk", host+" is no longer a member")
}

// keepWriting appends until stop is called, and then checks that each write was applied once.
func (w *world) keepWriting() (stop func()) {
	writer, want := w.dial("writer"), ""
	writing, stopWriting := context.WithCancel(w.t.Context())
	written := inBackground(func() error {
		for i := 0; rpc.Sleep(writing, 10*time.Millisecond) == nil; i++ {
			if err := writer.Append(w.within(500*time.Millisecond), "log", fmt.Sprint(i, ";")); err != nil {
				return err
			}
			want += fmt.Sprint(i, ";")
		}
		return nil
	})
	return func() {
		stopWriting()
		require.NoError(w.t, written())
		w.requireValue("log", want)
	}
}

func TestLonersGrowToFiveAndShrinkToAnotherOneWithNoFailedCall(t *testing.T) {
	simulateLayout(t, loners, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		w.fill("key", 300)
		stop := w.keepWriting()
		for _, owner := range []string{controller, "a"} {
			w.grow(owner, owner+"2", owner+"3")
			w.grow(owner, owner+"4", owner+"5")
			w.prepareNewcomer(owner, owner+"6")
			_ = w.tryStart(owner + "6") // A controller is ready before it has asked.
			w.awaitEvent(owner+"6", "gave-up")
			require.ErrorContains(t, w.machine(owner+"6").failure, "5 members")
			w.retire(owner + "6")
			w.removeEach(owner, owner, owner+"2", owner+"3", owner+"4")
			require.ErrorContains(t, w.tryRemove(owner, owner+"5"), "only member")
		}
		stop()
		want := w.keysOn("a5")
		w.restart("controller5", "a5")
		w.requireSettled()
		assert.Equal(t, want, w.keysOn("a5"))
	})
}

func TestNewcomerHoldsUpNoWriteWhileItCatchesUp(t *testing.T) {
	simulateLayout(t, loners, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		piece := w.trap(replyTo[*protocol.FetchSnapshot], held)
		w.prepareNewcomer("a", "a2")
		started := inBackground(func() error { return w.tryStart("a2") })
		piece.await()
		assert.NoError(t, w.admin.Put(w.within(100*time.Millisecond), "key", "served"))
		piece.release()
		require.NoError(t, started())
		w.awaitVoters("a")
	})
}

func TestLearnerThatDiesIsForgottenForTheNextAtItsAddress(t *testing.T) {
	simulateLayout(t, loners, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		piece := w.trap(replyTo[*protocol.FetchSnapshot], held)
		w.prepareNewcomer(controller, "controller2")
		w.start("controller2")
		piece.await()
		w.kill("controller2")
		piece.release()
		w.restart(controller) // Its snapshot has the learner.
		w.move("a", "[0, 9]")
		w.grow(controller, "controller2")
	})
}

func TestFounderNoLongerCommitsAlone(t *testing.T) {
	simulateLayout(t, loners, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		w.put("key", "old")
		w.grow("a", "a2", "a3")
		never := make(chan struct{})
		w.net.SetRule(func(p simnet.Packet) (fate simnet.Fate) {
			if request[*protocol.RaftBatch](p) && p.From == "a" {
				fate.Hold = never
			}
			return fate
		})
		require.Error(t, w.admin.Put(w.within(100*time.Millisecond), "stray", "on one disk"))
		w.kill("a")
		w.put("key", "new")
		w.net.SetRule(nil)
		w.start("a") // Its flags still say that it is alone.
		w.requireSettled()
		assert.Equal(t, map[string]string{"key": "new"}, w.keysOn("a"))
	})
}

func TestRemovalThatWouldLoseTheMajorityIsRefused(t *testing.T) {
	simulateLayout(t, trios, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		silent, healthy := w.followers("a")[0], w.followers("a")[1]
		resume := w.net.Pause(silent) // It still counts as up.
		require.ErrorContains(t, w.tryRemove("a", healthy), "would lose its majority, with no answer from "+name(silent))
		require.ErrorContains(t, w.tryRemove("a", "nobody"), "no member at nobody:1")
		require.ErrorContains(t, w.tryRemove("nothing", healthy), "no group is called")
		require.NoError(t, w.tryRemove("a", silent))
		resume()
		w.awaitEvent(silent, "gave-up")
		w.retire(silent)
		w.restart(w.hosts("a")...)
		w.put("key", "value")
	})
}

func TestRemovalWaitsForAReplacementThatHasNoDataYet(t *testing.T) {
	simulateLayout(t, trios, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		emptied, healthy := w.followers("a")[0], w.followers("a")[1]
		w.kill(emptied)
		w.change(emptied, func(m *machine) { m.drive, m.replace = newDrive(), name(emptied) })
		pieces := w.withhold(replyTo[*protocol.FetchSnapshot])
		started := inBackground(func() error { return w.tryStart(emptied) })
		pieces.await()

		assert.ErrorContains(t, w.admin.RemoveMember(w.within(time.Second), name("a"), name(healthy)), name(emptied)+", which is still catching up")
		assert.NoError(t, w.admin.Put(w.within(100*time.Millisecond), "key", "served"))
		pieces.release()
		require.NoError(t, started())
		w.removeEach("a", healthy)
	})
}

func TestGrownGroupReplacesItsFounder(t *testing.T) {
	simulateLayout(t, loners, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		want := w.fill("key", 10)
		w.grow("a", "a2", "a3")
		w.kill("a")
		w.prepareNewcomer("a", "a")
		require.ErrorContains(t, w.tryStart("a"), "--replace a:1")
		w.change("a", func(m *machine) { m.replace = name("a") })
		w.start("a")
		w.requireSettled()
		w.awaitVoters("a")
		w.kill("a2")
		w.put("key0000", want["key0000"])
		assert.Equal(t, want, w.keysOn("a"))
	})
}

func TestIdleCallersAndRestartedServersFollowTheController(t *testing.T) {
	simulateLayout(t, layout{controller: onDisk, "a": onDisk, "b": inMemory}, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		w.grow("a", "a2", "a3")
		idle, err := client.Dial(t.Context(), name(controller), client.WithNetwork(w.net.Host("idle")))
		require.NoError(t, err)
		defer idle.Close()
		w.grow(controller, "controller2", "controller3")
		w.removeEach(controller, controller)
		w.fill("key", 30) // The list is now in a snapshot.

		w.kill(w.hosts("a")...)
		require.NoError(t, atOnce(w.hosts("a"), func(host string) error {
			options := server.Options{Listen: name(host), Controller: name(controller), Network: w.net.Host(host), Logger: w.journal.Logger(host)}
			s, err := w.startServer(w.within(time.Minute), host, options)
			w.change(host, func(m *machine) { m.server = s })
			return err
		}))
		require.NoError(t, idle.Join(t.Context(), "bear:1"))
		w.assign("b", "[A, Z]")
		w.requireSettled()
	})
}

func TestAnOpenPromptFollowsTheController(t *testing.T) {
	simulateLayout(t, loners, func(t *testing.T, w *world) {
		out := console.New(io.Discard, io.Discard)
		prompt := commands.NewClient(out)
		require.NoError(t, prompt.Dial(t.Context(), commands.Cluster{Controller: name(controller), Network: w.net.Host("prompt")}))
		defer prompt.Close()
		w.grow(controller, "controller2", "controller3")
		w.removeEach(controller, controller)
		assert.NoError(t, repl.New(out, "client", prompt.Commands()).Exec(t.Context(), []string{"plan"}))
	})
}

func TestAdviceOnASilentServerPutsItsDataLast(t *testing.T) {
	simulateLayout(t, disks, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		w.net.Block("a", controller)
		w.move("b", "[A, Z]")
		time.Sleep(3 * time.Second)
		assert.Contains(t, w.status().Pending[0], "cannot reach the controller at controller:1: start it, or restart it with those addresses; only if")
	})
}

func TestDirectoryMovesToAnotherAddress(t *testing.T) {
	for _, made := range []shape{onDisk, trio} {
		simulateLayout(t, layout{controller: onDisk, "a": made}, func(t *testing.T, w *world) {
			w.assign("a", "[A, Z]")
			want := w.fill("key", 10)
			for i, old := range w.hosts("a") {
				host, was := fmt.Sprint("a", 7+i), w.machine(old).equipment
				w.retire(old)
				was.movedFrom = name(old)
				w.change(host, func(m *machine) { *m = machine{owner: "a", equipment: was} })
				w.start(host)
				w.awaitVoters("a")
				time.Sleep(time.Second) // Every member logs the new address.
			}
			w.restart(w.hosts("a")...)
			w.put("key0000", want["key0000"])
			w.requireSettled()
			assert.Equal(t, want, w.keysOn("a7"))
		})
	}
}
