package client_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/internal/sim/simnet"
	"shardkv/server"
	"shardkv/shardcontroller"
	"shardkv/tests/harness/cluster"
)

func TestStatusShowsConflictsAndSkew(t *testing.T) {
	ring := filepath.Join(t.TempDir(), "ring.json")
	require.NoError(t, os.WriteFile(ring, []byte(`{"shards": [{"name": "a", "members": ["a:1"]}, {"name": "b", "members": ["b:1"]}]}`), 0o600))
	for name, options := range map[string]server.Options{"controller": {Controller: "controller:1"}, "ring file": {Ring: ring}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, network := t.Context(), simnet.New()
				t.Cleanup(network.Close)
				network.SetClock("b", 3*time.Second)
				controller, err := shardcontroller.Start(shardcontroller.Options{
					Listen: "controller:1", Placement: "hash", Network: network.Host("controller"), Logger: slog.New(slog.DiscardHandler),
				})
				require.NoError(t, err)
				t.Cleanup(func() { controller.Close() })
				for _, host := range []string{"a", "b"} {
					options.Listen, options.Network = host+":1", network.Host(host)
					s, err := server.Start(ctx, options)
					require.NoError(t, err)
					t.Cleanup(func() { s.Close() })
				}
				onNetwork := client.WithNetwork(network.Host("client"))
				c := cluster.Dial(t, controller.Addr(), onNetwork)
				if options.Ring != "" {
					c, err = client.DialRing(ctx, ring, onNetwork)
					require.NoError(t, err)
					defer c.Close()
				}
				_, err = c.Upgrade(ctx)
				require.NoError(t, err)
				require.NoError(t, c.Wait(ctx))

				require.NoError(t, c.Put(ctx, "count", "0"))
				isFirstRun := true
				require.NoError(t, c.Transact(ctx, func(tx *client.Tx) error {
					if err := add(tx, "count", 1); err != nil || !isFirstRun {
						return err
					}
					isFirstRun = false
					return c.Put(ctx, "count", "5")
				}))
				time.Sleep(2 * time.Second) // The servers poll meanwhile.

				status, err := c.Status(ctx)
				require.NoError(t, err)
				assert.EqualValues(t, 1, status.Servers[0].Conflicts+status.Servers[1].Conflicts)
				require.Len(t, status.Warnings, 1)
				assert.Regexp(t, `the clock of b(:1)? is 3s ahead of the clock of a`, status.Warnings[0])
			})
		})
	}
}
