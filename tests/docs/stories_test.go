package docs

import (
	"testing"

	"golang.org/x/sync/errgroup"
)

// storiesAtOnce is more than the cores, because a story mostly waits for polls and elections.
const storiesAtOnce = 6

// A story follows a part of a page, in a shell of its own.
type story struct {
	page, name string
	steps      []step
}

var aCluster = given("kvctl up")

// holds checks that a cluster has the key that the manual likes to store.
func holds(cluster string) step {
	return given("$ client "+cluster+" get apple", "Got value: red")
}

var stories = []story{
	{"docs/operate/clusters.md", "groups", []step{
		run("--data-dir c1"),
		given("kill -KILL %6; ! wait %6"), run("--replace 13105"), holds("$C"),
		run("$ client $C upgrade"),
	}},
	{"docs/operate/clusters.md", "another store", []step{run("--data-dir c1"), run("--store disk")}},
	{"docs/operate/clusters.md", "growing, shrinking and moving", []step{
		run("--data-dir first"), run("--add-to 13100"),
		given("until [ $(client 13100 status | grep -cE 'leader|follower') = 6 ]; do sleep 0.1; done"),
		run("remove controller"), given("! wait %1", "! wait %6", "kill %5; wait %5"),
		run("--moved-from"), holds("13102"),
	}},
	{"docs/operate/clusters.md", "one process", []step{run("kvctl up --replicas 3"), given("test -d cluster/shard-a-2")}},
	{"docs/operate/clusters.md", "four terminals", []step{
		run("server 13102 13100"), given("client 13100 balance", "client 13100 put apple red"),
	}},
	{"docs/operate/clusters.md", "three machines on one", []step{
		run("umask 077"),
		given("shardcontroller 13100 --certs-dir ~/certs &", "server 13101 13100 --certs-dir ~/certs &",
			"router --controller 13100 --resp 6379 --certs-dir ~/certs --token-file ~/certs/token"+
				" --tls-cert ~/certs/node.crt --tls-key ~/certs/node.key &"),
		run("client --certs-dir ~/certs"), run("--cacert"), run("mkdir ~/app"),
		run("--valid-for"), run("trust both CAs"), run("accept both"), run("--cacert"),
		holds("--certs-dir ~/certs 13100"), given("! client --certs-dir ~/app 13100 get apple"),
	}},

	{"docs/operate/backups.md", "backup and restore", []step{
		aCluster, given("client 13100 put apple red"), run("$ kvctl backup"), run("$ kvctl restore"), holds("14100"),
	}},
	{"docs/operate/backups.md", "a lost majority", []step{
		given("shardcontroller 13100 --data-dir c &",
			"server 13103 13100 --data-dir a1 --store disk --group shard-a --members 13103,13104,13105 &",
			"server 13104 13100 --data-dir a2 --group shard-a --members 13103,13104,13105 &",
			"server 13105 13100 --data-dir a3 --group shard-a --members 13103,13104,13105 &",
			"server 13106 13100 &", "client 13100 move shard-a 0 Z", "client 13100 wait",
			// With only two members up, a write is acknowledged only once a1 has it.
			"kill -KILL %4; ! wait %4", "client 13100 put apple red", "kill -KILL %2 %3; wait %2 %3; rm -r a2 a3",
			"until client 13100 status | grep -q '^shard-a  *down'; do sleep 0.1; done"),
		run("--from-dir a1"), holds("13100"),
	}},

	{"docs/operate/failures.md", "rescue of groups", []step{
		given("shardcontroller 13100 --data-dir c &",
			"server 13103 13100 --data-dir a1 --group a --members 13103,13104,13105 &",
			"server 13104 13100 --data-dir a2 --group a --members 13103,13104,13105 &",
			"server 13105 13100 --data-dir a3 --group a --members 13103,13104,13105 &",
			"server 13106 13100 --data-dir lone &",
			"client 13100 balance", "client 13100 put apple red", "kill -KILL %1; ! wait %1"),
		run("--controller 14100"), holds("14100"),
	}},
	{"docs/operate/failures.md", "rescue", []step{
		given("shardcontroller 13100 &", "server 13101 13100 &", "server 13102 13100 &",
			"client 13100 balance", "client 13100 put apple red", "kill -KILL %1; ! wait %1", "shardcontroller 13100 &"),
		run("--controller 13100"), holds("13100"),
	}},

	{"docs/operate/monitoring.md", "a server", []step{given("shardcontroller 13100 &"), run("--http 9101")}},
	{"docs/operate/monitoring.md", "a ring", []step{
		given(`echo '{"shards": [{"name": "shard-a", "members": ["127.0.0.1:7011"]},`+
			` {"name": "shard-b", "members": ["127.0.0.1:7021"]}]}' > ring.json`,
			"server 7011 --ring ring.json &", "server 7021 --ring ring.json &", "router --ring ring.json &"),
		sample(`"shards"`, "curl http://127.0.0.1:7000/healthz"),
	}},
	{"docs/operate/monitoring.md", "a member", []step{
		given(`echo '{"shards": [{"name": "shard-a", "members": ["127.0.0.1:7011", "127.0.0.1:7012", "127.0.0.1:7013"]}]}' > ring.json`,
			"server 7011 --ring ring.json --data-dir a1 --log-format json --http 9101 2>> log &",
			"server 7012 --ring ring.json --data-dir a2 --log-format json 2>> log &",
			"server 7013 --ring ring.json --data-dir a3 --log-format json 2>> log &"),
		sample(`"role"`, "curl http://127.0.0.1:9101/healthz").varying(`:"(leader|follower)"|\d+`),
		sample(`"event"`, "cat log").varying(`"time":"[^"]+"|\d+`),
	}},
	{"docs/operate/monitoring.md", "no write is lost", []step{aCluster, run("$ kvctl load")}},

	{"docs/operate/placement.md", "a ring file", []step{save("virtual_nodes", "ring.json"), run("$ server 7011")}},
	{"docs/operate/placement.md", "a hot prefix", []step{run("make run")}},

	{"README.md", "make run", []step{run("make check")}},
	{"README.md", "a move", []step{run("$ make run")}},
	{"docs/learn/course.md", "the first lesson", []step{run("kvctl lesson")}},

	{"docs/reference/commands.md", "keys", []step{aCluster, run("scan hex:"), run("kvctl import")}},
	{"docs/reference/transactions.md", "a transaction", []step{run("client> begin")}},
	{"docs/reference/transactions.md", "a lifetime", []step{run("client> putex")}},
	{"docs/reference/router.md", "keys", []step{
		aCluster, run("-d red"), given("client 13100 multiput ant small apricot orange"), run("prefix=a"), run("/v1/transactions"),
		run("If-Match"), sample("about:blank", "curl http://127.0.0.1:7000/v1/keys/pear"),
	}},
	{"docs/reference/redis.md", "a script", []step{aCluster, run("EVAL")}},
	{"docs/reference/router.md", "a token", []step{aCluster, given("client 13100 put apple red"), run("--token-file")}},

	{"docs/contribute/benchmarks.md", "kvctl bench", []step{run("kvctl bench")}},
	{"docs/contribute/formats.md", "acknowledged writes", []step{
		aCluster, given("kvctl load --controller 13100 --acked acked.jsonl"),
		sample("shardkv-acked", "cat acked.jsonl").varying(`[A-Z2-7]{10}`),
	}},
}

func TestCommandsDoWhatThePagesShow(t *testing.T) {
	var running errgroup.Group
	running.SetLimit(storiesAtOnce)
	for _, s := range stories {
		running.Go(func() error {
			t.Run(s.page+"/"+s.name, s.follow)
			return nil
		})
	}
	_ = running.Wait() // Failures go to t.
}

func (s story) follow(t *testing.T) {
	p, sh := readPage(t, s.page), startShell(t)
	for _, st := range s.steps {
		var b block
		if st.phrase != "" {
			b = p.block(t, st.phrase)
		}
		st.do(sh, b, st.varies)
	}
	sh.awaitServers()
}
