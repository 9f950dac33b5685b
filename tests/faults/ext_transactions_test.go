package faults

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/common"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
	"shardkv/internal/sim/simnet"
	"shardkv/server"
)

// Transactions, with a fault at each step of two-phase commit.

// fruit has a key on each of a, b and c. So a is the home of a transaction on them.
var fruit = []string{"apple", "kiwi", "pear"}

// locksLast is how long a dead client's locks may stay.
const locksLast = 5 * time.Second

var electing = layout{controller: onDisk, "a": trio, "b": trio, "c": onDisk}

// simulateFruit runs test with each fruit at "0", and a client on the host "caller".
func simulateFruit(t *testing.T, shapes layout, test func(*testing.T, *world, *client.ShardKvClient)) {
	t.Helper()
	simulateLayout(t, shapes, func(t *testing.T, w *world) {
		w.assign("a", "[0, H]")
		w.assign("b", "[I, O]")
		w.assign("c", "[P, Z]")
		require.NoError(t, w.admin.MultiPut(t.Context(), fruit, []string{"0", "0", "0"}))
		test(t, w, w.dial("caller"))
	})
}

// addPlus appends "+" to each key, so a transaction that counts twice shows.
func addPlus(keys ...string) func(*client.Tx) error {
	return func(tx *client.Tx) error {
		items, err := tx.GetItems(keys)
		for i, item := range items {
			tx.Put(keys[i], item.Value+"+")
		}
		return err
	}
}

func startAddingPlus(ctx context.Context, c *client.ShardKvClient) (wait func() error) {
	return inBackground(func() error { return c.Transact(ctx, addPlus(fruit...)) })
}

// requireFruit also requires that every lock and record goes.
func (w *world) requireFruit(want ...string) {
	w.t.Helper()
	w.awaitOnlyValues(locksLast)
	got, err := w.admin.MultiGet(w.t.Context(), fruit)
	require.NoError(w.t, err)
	require.Equal(w.t, want, got)
}

func isBegin(p simnet.Packet) bool {
	lock, ok := p.Request.(*protocol.LockKeys)
	return ok && lock.Txn.Stamp == 0
}

func isLockOfKiwi(p simnet.Packet) bool {
	lock, ok := p.Request.(*protocol.LockKeys)
	return ok && lock.Keys[0].Key == "kiwi"
}

func isFinishOfKiwi(p simnet.Packet) bool {
	finish, ok := p.Request.(*protocol.FinishTxn)
	return ok && finish.Keys[0].Key == "kiwi"
}

func is[M protocol.Message](p simnet.Packet) bool {
	_, ok := p.Request.(M)
	return ok
}

func outward(matches func(simnet.Packet) bool) func(simnet.Packet) bool {
	return func(p simnet.Packet) bool { return p.Reply == nil && matches(p) }
}

// A txnStep is one message of a transaction on the fruit.
type txnStep struct {
	matches   func(simnet.Packet) bool
	committed bool // by the time that it is sent
}

func atEachStep(t *testing.T, shapes layout, test func(*testing.T, *world, *client.ShardKvClient, txnStep)) {
	for i, message := range []struct {
		name    string
		matches func(simnet.Packet) bool
	}{{"Begin", isBegin}, {"Lock", isLockOfKiwi}, {"Commit", is[*protocol.CommitTxn]}, {"Finish", isFinishOfKiwi}, {"Forget", is[*protocol.EndTxn]}} {
		run := func(name string, step txnStep) {
			t.Run(name, func(t *testing.T) {
				simulateFruit(t, shapes, func(t *testing.T, w *world, c *client.ShardKvClient) { test(t, w, c, step) })
			})
		}
		run("before"+message.name, txnStep{outward(message.matches), i > 2})
		run("after"+message.name, txnStep{func(p simnet.Packet) bool { return p.Reply != nil && message.matches(p) }, i >= 2})
	}
}

// A snare is a trap that has yet to be set.
type snare struct {
	matches func(simnet.Packet) bool
	every   bool // It catches each such packet until its release, and not only the first.
}

// trapAll sets several traps at once, in place of any other rule.
func (w *world) trapAll(snares ...snare) (traps []*trap) {
	var gates []chan struct{}
	for range snares {
		gate := make(chan struct{})
		gates = append(gates, gate)
		traps = append(traps, &trap{world: w, caught: make(chan struct{}), release: sync.OnceFunc(func() { close(gate); synctest.Wait() })})
	}
	sprung := make([]bool, len(snares))
	w.net.SetRule(func(packet simnet.Packet) simnet.Fate {
		for i, s := range snares {
			if (s.every || !sprung[i]) && s.matches(packet) {
				if !sprung[i] {
					close(traps[i].caught)
				}
				sprung[i] = true
				return simnet.Fate{Hold: gates[i]}
			}
		}
		return simnet.Fate{}
	})
	return traps
}

// withhold holds back every packet that matches, retries too.
func (w *world) withhold(matches func(simnet.Packet) bool) *trap {
	return w.trapAll(snare{matches: matches, every: true})[0]
}

// killAt runs a transaction on the fruit, and kills its client when a packet matches.
func (w *world) killAt(c *client.ShardKvClient, matches func(simnet.Packet) bool) error {
	ctx, cancel := context.WithCancel(w.t.Context())
	step := w.trap(matches, held)
	answered := startAddingPlus(ctx, c)
	step.await()
	w.net.Isolate("caller")
	cancel()
	return answered()
}

// send makes one call to one process, as any peer may.
func (w *world) send(host string, message protocol.Message) (protocol.Message, error) {
	pool := rpc.NewPool(w.net.Host("probe"))
	defer pool.Close()
	return pool.CallAddress(w.within(5*time.Second), name(host), message)
}

// copyOf keeps the first request that matches. sendAgain delivers it once more, as a
// network may do at any time, on a connection that stays open for the answer.
func (w *world) copyOf(matches func(simnet.Packet) bool) (sendAgain func()) {
	first := make(chan simnet.Packet, 1)
	w.net.SetTap(func(p simnet.Packet) {
		if len(first) == 0 && matches(p) {
			first <- p
		}
	})
	return func() {
		require.Len(w.t, first, 1, "the packet never came")
		p := <-first
		to := p.To
		if p.Reply != nil {
			to = p.From
		}
		_, _ = w.send(to, p.Request) // It may well be refused.
	}
}

func TestClientKilledAtEachStep(t *testing.T) {
	atEachStep(t, memory, func(t *testing.T, w *world, c *client.ShardKvClient, step txnStep) {
		err := w.killAt(c, step.matches)
		if !step.committed {
			require.Error(t, err)
			w.requireFruit("0", "0", "0")
			return
		}
		require.NotErrorIs(t, err, client.ErrUnavailable, "that error says that nothing was written")
		w.requireFruit("0+", "0+", "0+")
	})
}

func TestMessageLostAtEachStep(t *testing.T) {
	atEachStep(t, memory, func(t *testing.T, w *world, c *client.ShardKvClient, step txnStep) {
		message := w.trap(step.matches, lost)
		answered := startAddingPlus(t.Context(), c)
		message.await()
		message.release()
		require.NoError(t, answered())
		w.requireFruit("0+", "0+", "0+")
	})
}

func TestMessageRepeatedAtEachStep(t *testing.T) {
	atEachStep(t, memory, func(t *testing.T, w *world, c *client.ShardKvClient, step txnStep) {
		sendAgain := w.copyOf(step.matches)
		require.NoError(t, c.Transact(t.Context(), addPlus(fruit...)))
		w.requireFruit("0+", "0+", "0+")
		require.NoError(t, w.admin.MultiPut(t.Context(), fruit, []string{"new", "new", "new"}))
		sendAgain()
		w.requireFruit("new", "new", "new")
	})
}

// interfereAtEachStep requires that a transaction counts once, whatever is done while it waits at a step.
func interfereAtEachStep(t *testing.T, shapes layout, interfere func(*world)) {
	atEachStep(t, shapes, func(t *testing.T, w *world, c *client.ShardKvClient, step txnStep) {
		message := w.trap(step.matches, held)
		answered := startAddingPlus(t.Context(), c)
		message.await()
		interfere(w)
		message.release()
		require.NoError(t, answered())
		w.requireFruit("0+", "0+", "0+")
		w.requireSettled()
	})
}

func TestMoveAtEachStepWaitsForNoLock(t *testing.T) {
	for what, move := range map[string][2]string{"home": {"c", "[A, A]"}, "participant": {"c", "[K, K]"}, "all": {"b", "[0, Z]"}} {
		t.Run(what, func(t *testing.T) {
			interfereAtEachStep(t, memory, func(w *world) {
				w.move(move[0], move[1])
				// No lock is given up in less than a second.
				require.NoError(w.t, w.admin.Wait(w.within(900*time.Millisecond)))
			})
		})
	}
}

func TestElectionAtEachStep(t *testing.T) {
	for what, owner := range map[string]string{"home": "a", "participant": "b"} {
		t.Run(what, func(t *testing.T) {
			interfereAtEachStep(t, electing, func(w *world) { w.elect(owner) })
		})
	}
}

// elect kills a group's leader, and waits for the next.
func (w *world) elect(owner string) {
	old := w.leader(owner)
	w.kill(old)
	w.await("an election", func() bool { return w.leader(owner) != old })
}

// snapshot writes until a server has taken a snapshot of all that came before. key must be there.
func (w *world) snapshot(host, key string) {
	for taken := w.journal.Count(host, "snapshot-taken"); w.journal.Count(host, "snapshot-taken") < taken+2; {
		w.put(key, strings.Repeat("v", 3000))
	}
}

func TestPowerCutAtEachStep(t *testing.T) {
	t.Run("log", func(t *testing.T) {
		interfereAtEachStep(t, disks, func(w *world) { w.restart("a", "b", "c") })
	})
	t.Run("snapshot", func(t *testing.T) {
		interfereAtEachStep(t, disks, func(w *world) {
			w.snapshot("a", "ballast")
			w.snapshot("b", "load")
			w.restart("a", "b", "c")
		})
	})
}

func TestStampsAreNotUsedAgainAfterASnapshot(t *testing.T) {
	simulateFruit(t, disks, func(t *testing.T, w *world, c *client.ShardKvClient) {
		var stamps []uint64
		w.net.SetTap(func(p simnet.Packet) {
			if locked, ok := p.Reply.(*protocol.Locked); ok && isBegin(p) {
				stamps = append(stamps, locked.Txn.Stamp)
			}
		})
		for range 2 {
			require.NoError(t, c.Transact(t.Context(), addPlus(fruit...)))
			w.snapshot("a", "ballast")
			w.restart("a")
		}
		w.net.SetTap(nil)
		require.Len(t, stamps, 2)
		assert.NotEqual(t, stamps[0], stamps[1])
	})
}

func TestLocksReachAMemberInASnapshot(t *testing.T) {
	simulateFruit(t, electing, func(t *testing.T, w *world, c *client.ShardKvClient) {
		laggard := w.followers("b")[0]
		w.kill(laggard)
		finish := w.withhold(outward(isFinishOfKiwi))
		require.NoError(t, c.Transact(t.Context(), addPlus(fruit...)))
		w.fill("load", 1000)
		installs := w.journal.Count(laggard, "snapshot-installed")
		w.start(laggard)
		w.await("a snapshot", func() bool { return w.journal.Count(laggard, "snapshot-installed") > installs })
		require.Contains(t, w.extraRows(), name(laggard)+" lock kiwi")
		finish.release()
		w.requireFruit("0+", "0+", "0+")
		w.requireSettled()
	})
}

func TestForcedLeaveLeavesNoLock(t *testing.T) {
	for what, lostHost := range map[string]string{"home": "a", "participant": "b"} {
		t.Run(what, func(t *testing.T) {
			atEachStep(t, memory, func(t *testing.T, w *world, c *client.ShardKvClient, step txnStep) {
				_ = w.killAt(c, step.matches) // TestClientKilledAtEachStep looks at the error.
				// A machine that is off does not even refuse connections.
				time.Sleep(1500 * time.Millisecond) // By now the others have asked where the home is.
				w.net.Isolate(lostHost)
				w.kill(lostHost)
				time.Sleep(2 * time.Second)
				require.NoError(t, w.admin.ForceLeave(t.Context(), name(lostHost)))
				w.awaitOnlyValues(locksLast)
				require.NoError(t, w.dial("next").Transact(w.within(time.Second), addPlus(fruit...)))
			})
		})
	}
}

func TestLateBeginDoesNotReviveAnAbortedTransaction(t *testing.T) {
	simulateFruit(t, memory, func(t *testing.T, w *world, c *client.ShardKvClient) {
		var txn protocol.Txn
		beginAgain := w.copyOf(isBegin)
		commit := w.withhold(func(p simnet.Packet) bool {
			if request[*protocol.CommitTxn](p) && txn.Stamp == 0 {
				txn = p.Request.(*protocol.CommitTxn).Txn
			}
			return request[*protocol.CommitTxn](p)
		})
		answered := startAddingPlus(t.Context(), c)
		commit.await()
		_, err := w.send("a", &protocol.EndTxn{Txn: txn})
		require.NoError(t, err)
		w.awaitOnlyValues(locksLast)
		w.put("kiwi", "new")
		beginAgain()
		require.Contains(t, w.extraRows(), "a:1 pending apple")
		commit.release()
		require.NoError(t, answered())
		w.requireFruit("0+", "new+", "0+")
	})
}

func TestLateLockAndLateFinishWriteNothing(t *testing.T) {
	simulateFruit(t, memory, func(t *testing.T, w *world, c *client.ShardKvClient) {
		lockAgain, finish := w.copyOf(isLockOfKiwi), w.trap(outward(isFinishOfKiwi), late)
		require.NoError(t, c.Transact(t.Context(), addPlus(fruit...)))
		w.requireFruit("0+", "0+", "0+")
		w.put("kiwi", "new")
		lockAgain()
		require.Equal(t, []string{"b:1 lock kiwi"}, w.extraRows())
		finish.release()
		w.requireFruit("0+", "new", "0+")
	})
}

func TestLockAndRecordOutlastAPartition(t *testing.T) {
	for what, host := range map[string]string{"home": "a", "participant": "b"} {
		t.Run(what, func(t *testing.T) {
			simulateFruit(t, memory, func(t *testing.T, w *world, c *client.ShardKvClient) {
				require.ErrorIs(t, w.killAt(c, replyTo[*protocol.CommitTxn]), client.ErrUnknownOutcome)
				heal := w.net.Isolate(host)
				time.Sleep(time.Minute)
				assert.Subset(t, w.extraRows(), []string{"a:1 committed apple", "b:1 lock kiwi"})
				heal()
				w.requireFruit("0+", "0+", "0+")
			})
		})
	}
}

func TestFormerHomeDoesNotDenyARecord(t *testing.T) {
	simulateFruit(t, memory, func(t *testing.T, w *world, c *client.ShardKvClient) {
		commit := w.withhold(request[*protocol.CommitTxn])
		answered := startAddingPlus(t.Context(), c)
		time.Sleep(1500 * time.Millisecond) // Server b has now asked a, and will ask there again.
		w.assign("c", "[A, A]")
		time.Sleep(time.Second)
		assert.Contains(t, w.extraRows(), "b:1 lock kiwi")
		commit.release()
		require.NoError(t, answered())
		w.requireFruit("0+", "0+", "0+")
	})
}

// deposeUnawares has a group elect a new leader, and returns the old one, which has yet to notice.
func (w *world) deposeUnawares(owner string) (deposed string) {
	deposed = w.leader(owner)
	time.Sleep(time.Second) // Only heartbeats flow now.
	broken, never := map[string]bool{}, make(chan struct{})
	w.net.SetRule(func(p simnet.Packet) (fate simnet.Fate) {
		switch {
		case !request[*protocol.RaftBatch](p):
		case p.To == deposed:
			broken[p.From], fate.Lose = true, true
		case p.From == deposed && broken[p.To]:
			fate.Hold = never
		}
		return fate
	})
	w.await("a new leader", func() bool { return w.leader(owner) != deposed })
	require.Zero(w.t, w.journal.Count(deposed, "leaderless"), "it must not know yet")
	return deposed
}

func TestDeposedLeaderDoesNotDenyARecord(t *testing.T) {
	simulateLayout(t, layout{controller: onDisk, "a": trio}, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		deposed := w.deposeUnawares("a")
		begin := &protocol.LockKeys{RequestID: protocol.RequestID{Caller: 1, Seq: 1}, Keys: []protocol.TxnKey{{Key: "apple"}}}
		var locked *protocol.Locked
		w.await("the new leader to serve", func() bool {
			locked, _ = protocol.Expect[*protocol.Locked](w.send(w.leader("a"), begin))
			return locked != nil
		})
		status, err := w.send(deposed, &protocol.QueryTxn{Txn: locked.Txn})
		require.Error(t, err, "it answered %v", status)
	})
}

func TestOneCommandIsRetriedAfterItsRangeHasSplit(t *testing.T) {
	for what, step := range map[string]func(simnet.Packet) bool{"applied": replyTo[*protocol.CommitTxn], "late": request[*protocol.CommitTxn]} {
		t.Run(what, func(t *testing.T) {
			simulateFruit(t, memory, func(t *testing.T, w *world, _ *client.ShardKvClient) {
				w.assign("a", "[0, Z]")
				commit := w.trap(step, held)
				answered := startAddingPlus(t.Context(), w.dial("caller"))
				commit.await()
				heal := w.net.Isolate("caller")
				w.assign("b", "[A, A]") // The home goes, with the deduplication record.
				time.Sleep(2 * time.Second)
				heal()
				require.NoError(t, answered())
				w.assign("a", "[0, Z]")
				commit.release()
				w.requireFruit("0+", "0+", "0+")
			})
		})
	}
}

func TestHomesRangeSplitsBetweenBeginAndCommit(t *testing.T) {
	simulateFruit(t, memory, func(t *testing.T, w *world, c *client.ShardKvClient) {
		commit := w.trap(request[*protocol.CommitTxn], held)
		answered := inBackground(func() error { return c.Transact(t.Context(), addPlus("apple", "fig", "kiwi")) })
		commit.await()
		w.assign("c", "[F, F]")
		commit.release()
		require.NoError(t, answered())
		w.requireFruit("0+", "0+", "0")
		w.requireValue("fig", "+")
	})
}

func TestUnlockDuringACopyIsSent(t *testing.T) {
	simulateFruit(t, memory, func(t *testing.T, w *world, c *client.ShardKvClient) {
		w.fill("load", 500)
		traps := w.trapAll(snare{matches: request[*protocol.CommitTxn]}, snare{matches: chunkNumber(2)})
		answered := startAddingPlus(t.Context(), c)
		w.move("c", "[I, O]")
		traps[1].await()
		require.Contains(t, w.extraRows(), "c:1 lock kiwi", "the first chunk has the lock")
		traps[0].release()
		require.NoError(t, answered())
		traps[1].release()
		w.wait()
		assert.Empty(t, w.extraRows())
		w.requireFruit("0+", "0+", "0+")
	})
}

func TestBackgroundWorkLeavesStagedRowsAlone(t *testing.T) {
	simulateFruit(t, memory, func(t *testing.T, w *world, c *client.ShardKvClient) {
		require.NoError(t, c.PutFor(t.Context(), "able", "", time.Second))
		w.fill("ballast", 500)
		_ = w.killAt(c, outward(isLockOfKiwi))
		second := w.trap(chunkNumber(2), held)
		w.move("b", "[A, B]")
		second.await()
		staged := []string{"b:1 deadline able", "b:1 lock apple", "b:1 pending apple"}
		require.Subset(t, w.extraRows(), staged)
		w.net.Isolate("a")
		time.Sleep(3 * time.Second)
		require.Zero(t, w.journal.Count("b", "move-dropped"))
		assert.Subset(t, w.extraRows(), staged)
		assert.Zero(t, w.journal.Count("b", "txn-abandoned"))
	})
}

func TestPlainCallsSeeACommitThatIsNotYetFinished(t *testing.T) {
	simulateFruit(t, memory, func(t *testing.T, w *world, c *client.ShardKvClient) {
		for i, look := range []func(key string){
			func(key string) { w.requireValue(key, "+") },
			func(key string) { assert.Contains(t, scanned(t.Context(), t, w.admin, client.Range{}), key) },
			func(string) {
				count, err := w.admin.Count(t.Context())
				require.NoError(t, err)
				assert.Equal(t, len(fruit)+3, count)
			},
			func(key string) {
				require.NoError(t, w.admin.Append(t.Context(), key, "!"))
				w.requireValue(key, "+!")
			},
		} {
			absent := fmt.Sprint("lime", i)
			finish := w.withhold(request[*protocol.FinishTxn])
			require.NoError(t, c.Transact(t.Context(), addPlus("apple", absent)))
			var releasing sync.WaitGroup
			releasing.Go(func() { time.Sleep(500 * time.Millisecond); finish.release() })
			t.Cleanup(releasing.Wait)
			look(absent)
			releasing.Wait()
		}
	})
}

func TestGetDoesNotWaitForALockThatOnlyReads(t *testing.T) {
	simulateFruit(t, memory, func(t *testing.T, w *world, c *client.ShardKvClient) {
		commit := w.trap(request[*protocol.CommitTxn], held)
		answered := inBackground(func() error {
			return c.Transact(t.Context(), func(tx *client.Tx) error {
				value, err := tx.Get("kiwi")
				tx.Put("apple", value+"+")
				return err
			})
		})
		_, err := w.admin.Get(w.within(time.Millisecond), "kiwi")
		require.NoError(t, err)
		require.Error(t, w.admin.Put(w.within(100*time.Millisecond), "kiwi", "0"), "a Put must wait")
		commit.release()
		require.NoError(t, answered())
		w.requireFruit("0+", "0", "0")
	})
}

func TestReaderDoesNotSeeHalfOfACommit(t *testing.T) {
	simulateFruit(t, memory, func(t *testing.T, w *world, c *client.ShardKvClient) {
		finish := w.withhold(request[*protocol.FinishTxn])
		write := sync.OnceFunc(func() { assert.NoError(t, c.Transact(t.Context(), addPlus("apple", "kiwi"))) })
		var apple, kiwi string
		answered := inBackground(func() error {
			return w.admin.Transact(t.Context(), func(tx *client.Tx) (err error) {
				kiwi, _ = tx.Get("kiwi")
				write()
				apple, err = tx.Get("apple")
				return err
			})
		})
		time.Sleep(500 * time.Millisecond)
		finish.release()
		require.NoError(t, answered())
		assert.Equal(t, []string{"0+", "0+"}, []string{apple, kiwi})
	})
}

// One of two keys always exists, and each is absent whenever the reader looks at it.
func TestReaderNoticesAKeyThatCameAndWent(t *testing.T) {
	for _, where := range []string{"here", "away"} {
		t.Run(where, func(t *testing.T) {
			simulateFruit(t, memory, func(t *testing.T, w *world, c *client.ShardKvClient) {
				pass := func(from, to string) {
					assert.NoError(t, w.admin.Transact(t.Context(), func(tx *client.Tx) error {
						tx.Delete(from)
						tx.Put(to, "token")
						return nil
					}))
					w.awaitOnlyValues(time.Second)
				}
				w.put("fig", "token")
				proceed, runs, found := make(chan struct{}), 0, 0
				answered := inBackground(func() error {
					return c.Transact(t.Context(), func(tx *client.Tx) error {
						runs, found = runs+1, 0
						for _, key := range []string{"lime", "fig"} {
							if _, err := tx.Get(key); err == nil {
								found++
							}
							if runs == 1 {
								<-proceed
							}
						}
						return nil
					})
				})
				step := func() { proceed <- struct{}{}; synctest.Wait() }
				if where == "away" {
					w.assign("c", "[L, L]")
				}
				pass("fig", "lime")
				step()
				pass("lime", "fig")
				w.assign("b", "[L, L]")
				second := w.withhold(func(p simnet.Packet) bool { return request[*protocol.Read](p) && p.To == "a" })
				step()
				second.await()
				if where == "away" {
					w.assign("c", "[F, F]")
				}
				pass("fig", "lime")
				w.assign("a", "[F, F]")
				second.release()
				require.NoError(t, answered())
				assert.Equal(t, 1, found)
			})
		})
	}
}

func TestWriteSkewIsRefused(t *testing.T) {
	simulateFruit(t, memory, func(t *testing.T, w *world, c *client.ShardKvClient) {
		// Each takes its own key, unless the other's has been taken. Both read before either commits.
		locks := w.withhold(request[*protocol.LockKeys])
		take := func(own, other string) func() error {
			return inBackground(func() error {
				return c.Transact(t.Context(), func(tx *client.Tx) error {
					value, err := tx.Get(other)
					if value == "0" {
						tx.Put(own, "taken")
					}
					return err
				})
			})
		}
		first, second := take("apple", "kiwi"), take("kiwi", "apple")
		locks.release()
		require.NoError(t, first())
		require.NoError(t, second())
		values, err := w.admin.MultiGet(t.Context(), fruit[:2])
		require.NoError(t, err)
		assert.ElementsMatch(t, []string{"0", "taken"}, values)
	})
}

func TestKeyNamedTwiceIsWrittenOnce(t *testing.T) {
	simulateFruit(t, memory, func(t *testing.T, w *world, c *client.ShardKvClient) {
		require.NoError(t, c.Transact(w.within(time.Millisecond), addPlus("kiwi", "apple", "kiwi", "apple")))
		w.requireFruit("0+", "0+", "0")
	})
}

func TestOlderTransactionAbortsAYoungerOne(t *testing.T) {
	simulateFruit(t, memory, func(t *testing.T, w *world, c *client.ShardKvClient) {
		traps := w.trapAll(snare{matches: outward(isLockOfKiwi)}, snare{matches: request[*protocol.CommitTxn]})
		older := inBackground(func() error { return c.Transact(t.Context(), addPlus("apple", "kiwi")) })
		time.Sleep(time.Millisecond)
		younger := inBackground(func() error { return w.admin.Transact(t.Context(), addPlus("fig", "kiwi")) })
		traps[1].await()
		traps[0].release()
		require.NoError(t, older())
		assert.Equal(t, 1, w.journal.Count("b", "txn-wounded"))
		traps[1].release()
		require.NoError(t, younger())
		w.requireFruit("0+", "0++", "0")
		w.requireValue("fig", "+")
	})
}

func TestHotKeyStarvesNobody(t *testing.T) {
	simulateFruit(t, memory, func(t *testing.T, w *world, c *client.ShardKvClient) {
		w.net.SetRule(func(simnet.Packet) simnet.Fate { return simnet.Fate{Delay: time.Millisecond} })
		hot, cool := context.WithCancel(t.Context())
		var callers sync.WaitGroup
		commits := make([]int, 8)
		stop := func() { cool(); callers.Wait() }
		defer stop()
		for i := range commits {
			own := w.dial(fmt.Sprint("hot", i))
			callers.Go(func() {
				// Their homes differ, so they meet at the hot key while they hold other locks.
				for hot.Err() == nil && assert.NoError(t, own.Transact(w.within(time.Second), addPlus(fmt.Sprint("fig", i), "kiwi", "pear"))) {
					commits[i]++
				}
			})
		}
		time.Sleep(200 * time.Millisecond)
		for what, call := range map[string]func(context.Context) error{
			"get":         func(ctx context.Context) error { _, err := c.Get(ctx, "kiwi"); return err },
			"append":      func(ctx context.Context) error { return c.Append(ctx, "kiwi", "!") },
			"count":       func(ctx context.Context) error { _, err := c.Count(ctx); return err },
			"scan":        func(ctx context.Context) error { _, err := c.ScanPage(ctx, client.PageRequest{}); return err },
			"transaction": func(ctx context.Context) error { return c.Transact(ctx, addPlus(fruit...)) },
			"reader": func(ctx context.Context) error {
				return c.Transact(ctx, func(tx *client.Tx) error { _, err := tx.GetItems(fruit); return err })
			},
		} {
			assert.NoError(t, call(w.within(time.Second)), what)
		}
		stop()
		total := 1
		for _, count := range commits {
			total += count
		}
		assert.Positive(t, slices.Min(commits))
		w.requireValue("pear", "0"+strings.Repeat("+", total))
	})
}

// afterAConflict runs f as the function of a transaction whose second run has the first one's keys locked.
func (w *world) afterAConflict(c *client.ShardKvClient, f func(tx *client.Tx, run int) error) (runs int) {
	require.NoError(w.t, c.Transact(w.within(time.Minute), func(tx *client.Tx) error {
		runs++
		if _, err := tx.Get("apple"); err != nil {
			return err
		}
		if runs == 1 {
			w.put("apple", "0")
		}
		return f(tx, runs)
	}))
	return runs
}

func TestSlowFunctionIsKeptAlive(t *testing.T) {
	simulateFruit(t, memory, func(t *testing.T, w *world, c *client.ShardKvClient) {
		runs := w.afterAConflict(c, func(tx *client.Tx, run int) error {
			if run == 2 {
				time.Sleep(10 * time.Second)
				w.assign("c", "[A, A]")
				time.Sleep(10 * time.Second)
				assert.Contains(t, w.extraRows(), "b:1 lock kiwi")
			}
			return addPlus(fruit...)(tx)
		})
		assert.Equal(t, 2, runs)
		w.requireFruit("0+", "0+", "0+")
	})
}

func TestLocksOfTwoLargeRunsAreAllReleased(t *testing.T) {
	simulateFruit(t, memory, func(t *testing.T, w *world, c *client.ShardKvClient) {
		const keys = common.MaxTransactionKeys/2 + 1
		w.afterAConflict(c, func(tx *client.Tx, run int) error {
			for i := range keys {
				tx.Put(fmt.Sprint("key", run, "-", i), "")
			}
			return nil
		})
		synctest.Wait()
		locks := len(w.extraRows())
		assert.Zero(t, locks)
		assert.Len(t, w.keysOn("b"), keys+1)
	})
}

func TestLockedKeyDoesNotStallItsBatch(t *testing.T) {
	simulateFruit(t, memory, func(t *testing.T, w *world, c *client.ShardKvClient) {
		commit := w.trap(request[*protocol.CommitTxn], held)
		waiting := []func() error{startAddingPlus(t.Context(), w.admin)}
		batches := 0
		w.net.SetTap(func(p simnet.Packet) {
			if isBatch(p) && p.Reply == nil {
				batches++
			}
		})
		get := func(ctx context.Context, key string) func() error {
			return inBackground(func() error { _, err := c.GetItems(ctx, []string{key}); return err })
		}
		put := func(ctx context.Context, key string) func() error {
			return inBackground(func() error { return c.Put(ctx, key, "new") })
		}
		// The first two of each kind make the connection busy, and the third begins a batch.
		for range 3 {
			waiting = append(waiting, get(t.Context(), "kiwi"), put(t.Context(), "kiwi"))
		}
		for _, answered := range []func() error{get(w.within(20*time.Millisecond), "lime"), put(w.within(20*time.Millisecond), "lime")} {
			require.NoError(t, answered())
		}
		w.net.SetTap(nil)
		assert.Equal(t, 2, batches)
		commit.release()
		for _, answered := range waiting {
			require.NoError(t, answered())
		}
		w.requireFruit("0+", "new", "0+")
	})
}

func TestEvictionSkipsALockedKey(t *testing.T) {
	simulateWith(t, memory, settings{capacity: 3}, func(t *testing.T, w *world) {
		w.assign("a", "[A, H]")
		w.assign("b", "[I, Z]")
		w.put("kiwi", "0")
		commit := w.trap(request[*protocol.CommitTxn], held)
		answered := inBackground(func() error { return w.admin.Transact(t.Context(), addPlus("apple", "kiwi")) })
		for i := range 5 {
			w.put(fmt.Sprint("lime", i), "")
		}
		assert.Equal(t, []string{"kiwi", "lime3", "lime4"}, w.keyNames("b"))
		commit.release()
		require.NoError(t, answered())
		w.requireValue("kiwi", "0+")
	})
}

func TestRingFileRecoversFromADeadClient(t *testing.T) {
	ring := filepath.Join(t.TempDir(), "ring.json")
	text := `{"virtual_nodes": 16, "shards": [{"name": "a", "members": ["a:1"]}, {"name": "b", "members": ["b:1"]}]}`
	require.NoError(t, os.WriteFile(ring, []byte(text), 0o600))
	many := strings.Fields("apple fig kiwi lime mango pear plum quince")
	for want, step := range map[string]func(simnet.Packet) bool{"": request[*protocol.CommitTxn], "+": replyTo[*protocol.CommitTxn]} {
		simulate(t, nil, func(t *testing.T, w *world) {
			for _, host := range two {
				s, err := server.Start(t.Context(), server.Options{Listen: name(host), Ring: ring, Network: w.net.Host(host), Logger: w.journal.Logger(host)})
				require.NoError(t, err)
				w.change(host, func(m *machine) { m.server = s })
			}
			dial := func(host string) *client.ShardKvClient {
				c, err := client.DialRing(t.Context(), ring, client.WithNetwork(w.net.Host(host)))
				require.NoError(t, err)
				t.Cleanup(func() { c.Close() })
				return c
			}
			w.admin = dial("admin")
			follower := w.mirror(dial("follower"), client.Range{}, nil)
			require.NoError(t, w.admin.PutFor(t.Context(), "brief", "", time.Second))

			commit := w.trap(step, held)
			answered := inBackground(func() error { return dial("caller").Transact(w.within(time.Millisecond), addPlus(many...)) })
			commit.await()
			w.net.Isolate("caller")
			require.ErrorIs(t, answered(), client.ErrUnknownOutcome)
			require.Greater(t, len(w.extraRows()), 2, "the keys are on both servers")
			w.awaitOnlyValues(locksLast)
			items, err := w.admin.GetItems(t.Context(), many)
			require.NoError(t, err)
			for _, item := range items {
				assert.Equal(t, want, item.Value)
			}
			follower.requireLatest(time.Second)
		})
	}
}

func TestVersion1RefusesAndAdvisesTheUpgrade(t *testing.T) {
	simulate(t, nil, func(t *testing.T, w *world) {
		// A server stays at version 1 until its controller names a later one.
		w.net.SetRule(func(p simnet.Packet) (fate simnet.Fate) {
			if config, ok := p.Reply.(*protocol.Assignment); ok {
				older := *config
				older.ClusterVersion, fate.Instead = 0, &older
			}
			return fate
		})
		w.start(two...)
		w.assign("a", "[A, H]")
		w.assign("b", "[I, Z]")
		require.NoError(t, w.admin.MultiPut(t.Context(), fruit, []string{"0", "0", "0"}))
		for _, err := range []error{
			w.admin.Transact(t.Context(), addPlus("apple")),
			w.admin.Transact(t.Context(), addPlus(fruit...)),
			w.admin.PutFor(t.Context(), "apple", "new", time.Second),
			w.admin.Expire(t.Context(), "apple", time.Second),
		} {
			require.ErrorIs(t, err, client.ErrInvalid)
			require.NotErrorIs(t, err, client.ErrUnknownOutcome)
			require.ErrorContains(t, err, "run upgrade")
		}
		w.requireFruit("0", "0", "0")

		w.net.SetRule(nil)
		time.Sleep(time.Second)
		require.NoError(t, w.admin.Transact(t.Context(), addPlus(fruit...)))
		w.requireFruit("0+", "0+", "0+")
	})
}

func TestLargeValuesDoNotFailARunUnderLocks(t *testing.T) {
	simulateFruit(t, memory, func(t *testing.T, w *world, c *client.ShardKvClient) {
		// Together, these values are more than one reply can carry.
		keys, large := strings.Fields("key1 key2 key3 key4 key5"), strings.Repeat("v", common.MaxBatchBytes/5+1)
		for _, key := range keys {
			w.put(key, large)
		}
		runs := 0
		require.NoError(t, c.Transact(t.Context(), func(tx *client.Tx) error {
			if _, err := tx.Get("kiwi"); err != nil {
				return err
			}
			if runs++; runs <= 2 {
				w.put("kiwi", "0") // After two conflicts, the keys are locked first.
			} else {
				items, err := tx.GetItems(keys)
				require.NoError(t, err)
				for _, item := range items {
					require.Equal(t, len(large), len(item.Value))
				}
			}
			for _, key := range keys {
				tx.Delete(key)
			}
			return nil
		}))
		assert.Equal(t, 3, runs)
		w.awaitOnlyValues(locksLast)
		assert.Equal(t, []string{"kiwi"}, w.keyNames("b"))
	})
}

func TestRunUnderLocksThatPassesALimitLeavesNoLock(t *testing.T) {
	large := strings.Repeat("v", common.MaxValueBytes)
	for limit, pass := range map[string]func(*client.Tx){
		"keys": func(tx *client.Tx) {
			for i := range common.MaxTransactionKeys {
				tx.Put(fmt.Sprint("key", i), "")
			}
		},
		"bytes": func(tx *client.Tx) {
			tx.Put("kiwi", large)
			tx.Put("pear", large)
		},
	} {
		t.Run(limit, func(t *testing.T) {
			simulateFruit(t, memory, func(t *testing.T, w *world, c *client.ShardKvClient) {
				err := c.Transact(t.Context(), func(tx *client.Tx) error {
					err := addPlus(fruit...)(tx)
					if isUnderLocks := len(w.extraRows()) > 0; isUnderLocks {
						pass(tx)
					} else {
						w.put("apple", "0")
					}
					return err
				})
				require.ErrorIs(t, err, client.ErrInvalid)
				synctest.Wait()
				assert.Empty(t, w.extraRows())
				w.requireFruit("0", "0", "0")
			})
		})
	}
}

func TestStatusShowsLocksConflictsAndAborts(t *testing.T) {
	simulateFruit(t, memory, func(t *testing.T, w *world, c *client.ShardKvClient) {
		totals := func() (sum protocol.Figures) {
			time.Sleep(500 * time.Millisecond) // The servers poll meanwhile.
			status, err := w.admin.Status(t.Context())
			require.NoError(t, err)
			for _, s := range status.Servers {
				sum.Locks += s.Locks
				sum.Conflicts += s.Conflicts
				sum.Aborts += s.Aborts
			}
			return sum
		}
		w.afterAConflict(c, func(tx *client.Tx, _ int) error { return addPlus(fruit...)(tx) })
		assert.Equal(t, protocol.Figures{Conflicts: 1}, totals())

		require.Error(t, w.killAt(c, request[*protocol.CommitTxn]))
		assert.Equal(t, protocol.Figures{Locks: 3, Conflicts: 1}, totals())
		w.awaitOnlyValues(locksLast)
		assert.Equal(t, protocol.Figures{Conflicts: 1, Aborts: 1}, totals())
	})
}

func TestRecordLargerThanAnyValueSurvivesAMove(t *testing.T) {
	simulateFruit(t, memory, func(t *testing.T, w *world, c *client.ShardKvClient) {
		large := strings.Repeat("v", common.MaxTransactionBytes/2-100)
		finish := w.withhold(func(p simnet.Packet) bool { return p.From == "caller" && is[*protocol.FinishTxn](p) })
		defer finish.release()
		require.NoError(t, c.Transact(t.Context(), func(tx *client.Tx) error {
			tx.Put("apple", "small")
			tx.Put("kiwi", large)
			tx.Put("pear", large)
			return nil
		}))
		w.assign("c", "[A, A]")
		require.NotEmpty(t, w.extraRows(), "the record has moved before its writes were made")
		w.awaitOnlyValues(locksLast)
		items, err := w.admin.StatItems(t.Context(), fruit)
		require.NoError(t, err)
		assert.Equal(t, []int{len("small"), len(large), len(large)}, []int{items[0].Size, items[1].Size, items[2].Size})
	})
}
