package faults

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/internal/ctl/backup"
	"shardkv/internal/ext/cut"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
	"shardkv/internal/sim/simnet"
)

// Backups, whose coordinator runs on a host of its own.

// takeBackup returns the keys in a new backup.
func (w *world) takeBackup(ctx context.Context, host string) (map[string]string, error) {
	var file bytes.Buffer
	source := backup.Source{Controller: w.controllerAddress(), Network: w.net.Host(host)}
	_, failure := backup.Write(ctx, source, &file, func(string, int, int) {})
	saved, err := keysInBackup(&file)
	assert.Equal(w.t, failure == nil, err == nil, "the backup said %v, and its file %v", failure, err)
	return saved, failure
}

func keysInBackup(file *bytes.Buffer) (map[string]string, error) {
	reader, err := backup.NewReader(file)
	if err != nil {
		return nil, err
	}
	saved := map[string]string{}
	for batch, err := range reader.Batches() {
		if err != nil {
			return nil, err
		}
		for _, entry := range batch {
			if _, repeated := saved[entry.Key]; repeated {
				return nil, fmt.Errorf("it has %q twice", entry.Key)
			}
			saved[entry.Key] = entry.Value
		}
	}
	return saved, nil
}

// startBackup returns a function that waits for the backup, which must have each fruit at one value.
func (w *world) startBackup() (requireFruitAt func(value string)) {
	var saved map[string]string
	done := inBackground(func() (err error) {
		saved, err = w.takeBackup(w.t.Context(), "backup")
		return err
	})
	return func(value string) {
		w.t.Helper()
		require.NoError(w.t, done())
		require.Equal(w.t, map[string]string{"apple": value, "kiwi": value, "pear": value}, saved)
	}
}

func isCutStep(step protocol.CutStep, host string) func(simnet.Packet) bool {
	return func(p simnet.Packet) bool {
		r, ok := p.Request.(*protocol.Cut)
		return ok && r.Step == step && p.To == host
	}
}

func TestEveryBackupOfABankHasItsTotal(t *testing.T) {
	for what, c := range map[string]struct {
		shapes  layout
		options settings
	}{
		"in memory": {memory, settings{}},
		"groups":    {electing, settings{}},
		"on a ring": {disks, settings{virtualNodes: 4}},
	} {
		t.Run(what, func(t *testing.T) { simulateWith(t, c.shapes, c.options, backUpABank) })
	}
}

// backUpABank takes backups while money moves, ranges move, leaders die and other backups are killed.
func backUpABank(t *testing.T, w *world) {
	require.NoError(t, w.admin.Balance(t.Context()))
	w.wait()
	for _, account := range accounts[:bankTotal] {
		w.put(account, "1")
	}
	// With no delay, a whole cut would take no time, and nothing could come between its steps.
	w.net.SetRule(func(simnet.Packet) simnet.Fate { return simnet.Fate{Delay: rand.N(3 * time.Millisecond)} })

	running, stop := context.WithCancel(t.Context())
	var actors sync.WaitGroup
	defer actors.Wait()
	defer stop()
	repeat := func(every time.Duration, act func(*rand.Rand)) {
		random := rand.New(rand.NewPCG(rand.Uint64(), 0))
		actors.Go(func() {
			for rpc.Sleep(running, upTo(random, every)) == nil {
				act(random)
			}
		})
	}
	for i := range 4 {
		b, c := &bank{world: w}, w.dial(fmt.Sprint("caller", i))
		repeat(20*time.Millisecond, func(random *rand.Rand) { b.transfer(t.Context(), c, random) })
	}
	repeat(500*time.Millisecond, func(random *rand.Rand) {
		if w.allowsMoves() {
			first := pick(random, accounts)[:1]
			w.move(pick(random, three), fmt.Sprintf("[%s, %[1]s]", first))
		} else if assert.NoError(t, w.admin.Leave(t.Context(), name("c"))) {
			time.Sleep(upTo(random, 500*time.Millisecond))
			assert.NoError(t, w.admin.Join(t.Context(), name("c")))
		}
	})
	repeat(2*time.Second, func(random *rand.Rand) {
		if leader := w.leader(pick(random, two)); leader != "" {
			w.kill(leader)
			assert.NoError(t, w.tryStart(leader))
		}
	})
	doomed := 0
	repeat(2*time.Second, func(random *rand.Rand) {
		doomed++
		host := fmt.Sprint("doomed", doomed)
		ctx, cancel := context.WithCancel(t.Context())
		killed := time.AfterFunc(upTo(random, 60*time.Millisecond), func() { w.net.Isolate(host); cancel() })
		defer cancel()
		defer killed.Stop()
		_, _ = w.takeBackup(ctx, host) // It checks that a failure leaves no whole file.
	})

	for taken := 0; taken < 30; time.Sleep(100 * time.Millisecond) {
		saved, err := w.takeBackup(t.Context(), "backup")
		if err != nil {
			require.ErrorContains(t, err, "stopped sending", "only a member's death may fail a backup")
			continue
		}
		total := 0
		for _, balance := range saved {
			amount, _ := strconv.Atoi(balance)
			total += amount
		}
		require.Equal(t, bankTotal, total, "a backup has %v", saved)
		taken++
	}
	assert.Greater(t, w.journal.Count("callers", "txn-committed"), 30)
}

func TestBackupAtEachStepOfATransaction(t *testing.T) {
	atEachStep(t, disks, func(t *testing.T, w *world, c *client.ShardKvClient, step txnStep) {
		message := w.trap(step.matches, held)
		answered := startAddingPlus(t.Context(), c)
		message.await()
		want := "0"
		if step.committed {
			want = "0+"
		}
		w.startBackup()(want)
		message.release()
		require.NoError(t, answered())
		w.requireFruit("0+", "0+", "0+")
	})
}

func TestBackupWaitsForNoMove(t *testing.T) {
	for what, matches := range map[string]func(simnet.Packet) bool{
		"copying":   request[*protocol.Chunk],
		"frozen":    request[*protocol.Commit],
		"committed": replyTo[*protocol.Commit],
	} {
		t.Run(what, func(t *testing.T) {
			simulateFruit(t, memory, func(t *testing.T, w *world, _ *client.ShardKvClient) {
				step := w.trap(matches, held)
				w.move("b", "[A, A]")
				step.await()
				began := time.Now()
				w.startBackup()("0")
				assert.Zero(t, time.Since(began), "in simulated time")
				step.release()
			})
		})
	}
}

func TestBackupLeavesOutASendersStaleCopy(t *testing.T) {
	simulateFruit(t, memory, func(t *testing.T, w *world, c *client.ShardKvClient) {
		commit := w.trap(request[*protocol.Commit], held)
		w.move("b", "[A, A]")
		commit.await()
		w.net.Block(controller, "a")
		commit.release()
		require.NoError(t, w.dial("writer").Transact(t.Context(), addPlus(fruit...)))
		w.startBackup()("0+")
	})
}

func TestBackupOutlastsItsPause(t *testing.T) {
	simulateFruit(t, memory, func(t *testing.T, w *world, c *client.ShardKvClient) {
		take := w.trap(isCutStep(protocol.TakeCut, "b"), held)
		requireSaved := w.startBackup()
		take.await()
		// a and c have their snapshots, and resume by themselves.
		require.NoError(t, c.Transact(t.Context(), addPlus(fruit...)))
		w.requireFruit("0+", "0+", "0+")
		take.release()
		requireSaved("0+")
	})
}

func TestBackupOverASlowNetworkPausesForLonger(t *testing.T) {
	simulateFruit(t, memory, func(t *testing.T, w *world, c *client.ShardKvClient) {
		w.net.SetRule(func(p simnet.Packet) (fate simnet.Fate) {
			if p.From == "backup" {
				fate.Delay = 100 * time.Millisecond
			}
			return fate
		})
		writing, stop := context.WithCancel(t.Context())
		stopped := inBackground(func() (err error) {
			for err == nil && rpc.Sleep(writing, 10*time.Millisecond) == nil {
				err = c.Put(t.Context(), "apple", "0")
			}
			return err
		})
		w.startBackup()("0")
		stop()
		require.NoError(t, stopped())
	})
}

func TestDeposedLeaderDoesNotConfirmACut(t *testing.T) {
	simulateLayout(t, layout{controller: onDisk, "a": trio, "b": onDisk}, func(t *testing.T, w *world) {
		w.assign("a", "[0, H]")
		w.assign("b", "[I, Z]")
		require.NoError(t, w.admin.MultiPut(t.Context(), fruit, []string{"0", "0", "0"}))
		take := w.trap(isCutStep(protocol.TakeCut, "b"), held)
		requireSaved := w.startBackup()
		take.await()
		w.deposeUnawares("a")
		require.NoError(t, w.dial("caller").Transact(t.Context(), addPlus(fruit...)))
		take.release()
		requireSaved("0+")
	})
}

func TestKilledCoordinatorLeavesNothingPausedOrOpen(t *testing.T) {
	for what, matches := range map[string]func(simnet.Packet) bool{
		"taking":     isCutStep(protocol.TakeCut, "b"),
		"confirming": isCutStep(protocol.ConfirmCut, "a"),
		"reading":    request[*protocol.ReadCut],
	} {
		t.Run(what, func(t *testing.T) {
			simulateFruit(t, disks, func(t *testing.T, w *world, c *client.ShardKvClient) {
				taken := make(chan uint64, 1)
				w.net.SetTap(func(p simnet.Packet) {
					if reply, ok := p.Reply.(*protocol.CutTaken); ok && p.From == "a" {
						taken <- reply.ID
					}
				})
				ctx, kill := context.WithCancel(t.Context())
				step := w.trap(matches, held)
				ended := inBackground(func() error { _, err := w.takeBackup(ctx, "backup"); return err })
				step.await()
				id := <-taken
				w.net.Isolate("backup")
				kill()
				require.NoError(t, c.Transact(w.within(time.Second), addPlus(fruit...)))
				require.Error(t, ended())

				_, err := w.send("a", &protocol.ReadCut{ID: id})
				require.NoError(t, err)
				w.restart("c") // The disk store would wait for ever for an open snapshot.
				time.Sleep(cut.Lease + time.Second)
				_, err = w.send("a", &protocol.ReadCut{ID: id})
				require.True(t, protocol.Refused(err, protocol.Stale), err)
			})
		})
	}
}

func TestSlowBackupKeepsItsInstant(t *testing.T) {
	simulateFruit(t, disks, func(t *testing.T, w *world, c *client.ShardKvClient) {
		read := w.trap(request[*protocol.ReadCut], held)
		requireSaved := w.startBackup()
		read.await()
		require.NoError(t, c.Transact(t.Context(), addPlus(fruit...)))
		w.snapshot("b", "load")
		w.assign("a", "[0, Z]")
		time.Sleep(cut.Lease + time.Second)
		read.release()
		requireSaved("0")
	})
}

func TestBackupPausesNobodyWhileAServerIsDown(t *testing.T) {
	simulateFruit(t, disks, func(t *testing.T, w *world, _ *client.ShardKvClient) {
		w.kill("b")
		w.net.SetTap(func(p simnet.Packet) { assert.False(t, isCutStep(protocol.TakeCut, "a")(p)) })
		_, err := w.takeBackup(t.Context(), "backup")
		require.ErrorContains(t, err, name("b"))
		require.ErrorContains(t, err, "run it again")
	})
}

func TestVersion1RefusesABackup(t *testing.T) {
	simulate(t, nil, func(t *testing.T, w *world) {
		// A server stays at version 1 until its controller names a later one.
		w.net.SetRule(func(p simnet.Packet) (fate simnet.Fate) {
			if config, ok := p.Reply.(*protocol.Assignment); ok {
				older := *config
				older.ClusterVersion, fate.Instead = 0, &older
			}
			return fate
		})
		w.start("a")
		w.assign("a", "[A, Z]")
		_, err := w.takeBackup(t.Context(), "backup")
		require.ErrorContains(t, err, "run upgrade")
	})
}
