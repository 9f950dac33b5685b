package release

import (
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/common"
	"shardkv/tests/harness/cluster"
)

const dataScript = `put apple red
append apple dish
multiput pear green zebra "black and white" Apple ""
multiget zebra apple pear
get missing
put "" empty
scan
scan --from b --limit 1
delete pear
delete pear
`

const clusterScript = `put early nobody
balance
wait
query
` + dataScript + `move shard-b A C
move nobody A C
wait
query
owner apple
get apple
join absent:1
leave absent:1
leave shard-b
wait
query
scan
`

func TestAClientPrintsTheSameWithEitherVersionsServers(t *testing.T) {
	transcript := func(clients, servers version) string {
		d := &deployment{t: t, controller: newGroup(t, "controller", "shardcontroller", 1)}
		d.addGroup(1)
		d.addGroup(1)
		d.startAll(servers)
		standalone := servers.start(t, "server", "0").AwaitReady()
		return clients.pipe(t, clusterScript, "client", d.target()...) + clients.pipe(t, dataScript, "simple_client", standalone)
	}
	want := transcript(released, released)
	require.Equal(t, 2, strings.Count(want, "Got values: black and white reddish green\n"), want)
	assert.Equal(t, want, transcript(released, current), "the release's clients")
	assert.Equal(t, want, transcript(current, released), "today's clients")
}

func TestEveryCallerWorksWithEitherVersionsServers(t *testing.T) {
	for _, servers := range []version{released, current} {
		t.Run(string(servers), func(t *testing.T) {
			d := deploy(t, servers, 1, 1, 1)
			load := d.startLoad()
			d.exchange()
			d.exchange()
			requireHolds(t, d.client, load.finish())
			for _, v := range []version{released, current} {
				assert.Regexp(t, `shard-a +up`, v.run(t, "client", d.controller.list(), "status"))
				assert.Contains(t, health(t, d.startRouter(v)), `"status":"ok"`)
			}
		})
	}
}

func health(t *testing.T, r *router) string {
	t.Helper()
	root := router{url: strings.TrimSuffix(r.url, "v1/keys/")}
	body, _, err := root.call(t.Context(), http.MethodGet, "healthz", "", http.Header{})
	require.NoError(t, err)
	return body
}

// A server in memory is upgraded by starting a new one and stopping the old
// one, which hands its keys over.
func TestKeysMoveBothWaysBetweenServersInMemory(t *testing.T) {
	for _, placement := range []string{"range", "hash"} {
		t.Run(placement, func(t *testing.T) {
			controller := released.start(t, "shardcontroller", "0", "--placement", placement).AwaitReady()
			holder := released.start(t, "server", "0", controller)
			holder.AwaitReady()
			kv := cluster.Dial(t, controller)
			require.NoError(t, kv.Balance(t.Context()))
			samples, ballast := putSamples(t, kv), putBallast(t, kv)
			keys := slices.Sorted(maps.Keys(samples))
			tagged := statItems(t, kv, keys)
			load := startLoad(t, map[string]caller{"go-client": kv, "released-client": startPrompt(t, released, "client", controller)})

			for _, v := range []version{current, released} {
				successor := v.start(t, "server", "0", controller)
				successor.AwaitReady()
				holder.Signal(syscall.SIGTERM)
				require.Zero(t, holder.Wait())
				holder = successor
				load.awaitProgress()
				assert.Equal(t, tagged, statItems(t, kv, keys), "on the %s server", v)
			}
			requireHolds(t, kv, samples, ballast, load.finish())
		})
	}
}

// statItems returns the keys' sizes and tags.
func statItems(t *testing.T, kv *client.ShardKvClient, keys []string) []client.Item {
	t.Helper()
	items, err := kv.StatItems(t.Context(), keys)
	require.NoError(t, err)
	return items
}

func TestTheVersionsMeetOverTLS(t *testing.T) {
	certs := filepath.Join(t.TempDir(), "certs")
	released.run(t, "kvctl", "certs", certs)
	controller := released.start(t, "shardcontroller", "0", "--certs-dir", certs).AwaitReady()
	for _, v := range []version{released, current} {
		server := v.start(t, "server", "0", controller, "--certs-dir", certs).AwaitReady()
		script := fmt.Sprintf("move %s 0 Z\nwait\nappend versions %s,\n", server, v)
		assert.NotContains(t, v.other().pipe(t, script, "client", "--certs-dir", certs, controller), "error")
	}
	assert.Equal(t, "Got value: released,current,\n", released.run(t, "client", "--certs-dir", certs, controller, "get", "versions"))
}

// Balancing by keys needs the statistics that servers send to the controller.
func TestAControllerBalancesTheOtherVersionsServers(t *testing.T) {
	for _, controller := range []version{released, current} {
		t.Run("a "+string(controller)+" controller", func(t *testing.T) {
			d := deploy(t, released, 1, 1, 1)
			for _, m := range d.members() {
				if (m.group == d.controller) == (controller == current) {
					d.restart(m, current)
				}
			}
			require.NoError(t, d.client.Move(t.Context(), "shard-a", common.Shard{}))
			d.wait()
			ballast := putBallast(t, d.client)
			cluster.Await(t, "the keys to be counted", func() bool { return int(d.statusOf(d.servers[0]).Keys) == len(ballast) })

			controller.other().run(t, "client", d.controller.list(), "balance", "--by-keys")
			d.wait()
			cluster.Await(t, "shard-b to have its share", func() bool { return int(d.statusOf(d.servers[1]).Keys) > len(ballast)/3 })
			requireHolds(t, d.client, ballast)
		})
	}
}

// Each version in turn is killed, and leaves the other a snapshot and a log to read.
func TestDataDirectoriesOpenWholeInEitherVersion(t *testing.T) {
	d := deploy(t, released, 1, 1, 1)
	stored := putSamples(t, d.client)
	for _, v := range []version{current, released} {
		owner := d.server(d.client.Locate("a-filler-0")).members[0]
		before := owner.snapshot(t)
		maps.Copy(stored, forceSnapshot(t, d.client, "a"))
		cluster.Await(t, "a snapshot", func() bool { return owner.snapshot(t) > before })
		d.exchange()
		stored["after-"+string(v)] = "the snapshot"
		require.NoError(t, d.client.Put(t.Context(), "after-"+string(v), "the snapshot"))
		keys := slices.Sorted(maps.Keys(stored))
		tagged, config := statItems(t, d.client, keys), v.run(t, "client", d.controller.list(), "query")

		for _, m := range d.members() {
			m.Kill()
		}
		d.startAll(v)
		requireHolds(t, d.client, stored)
		assert.Equal(t, tagged, statItems(t, d.client, keys))
		assert.Equal(t, config, v.run(t, "client", d.controller.list(), "query"))
		assert.Empty(t, d.status().Losses)
		d.requireFormat(1)
	}
}

func TestAMemberCatchesUpFromTheOtherVersionsSnapshot(t *testing.T) {
	for _, follower := range []version{released, current} {
		t.Run("a "+string(follower)+" follower", func(t *testing.T) {
			d := deploy(t, released, 1, 3)
			g := d.servers[0]
			behind, others := g.members[0], g.members[1:]
			if follower == released {
				d.restart(others[0], current)
				d.restart(others[1], current)
			}
			behind.stop(t)
			samples := putSamples(t, d.client)
			forceSnapshot(t, d.client, "a")
			filler := forceSnapshot(t, d.client, "a")
			d.resume(behind, follower)
			behind.AwaitStderr("caught up to entry .* from the leader's snapshot")

			// With one of the others down, a write needs the member that has caught
			// up. That member then has the longest log, so only it can be elected.
			others[0].stop(t)
			samples["last"] = "write"
			require.NoError(t, d.client.Put(t.Context(), "last", "write"))
			others[1].Kill()
			others[0].start(t, others[0].version)
			requireHolds(t, d.client, samples, filler)
			require.Same(t, behind, d.leader(g))
		})
	}
}
