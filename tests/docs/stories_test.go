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
	{"docs/durable.md", "processes", []step{
		run("server 13106"), run("client $C balance"),
		sample("GROUP ", "client $C status").varying(`leader|follower|down| \d+\b| `),
		run("$ client $C watch").varying(`\d+`),
		given("kill -KILL %6; ! wait %6"), run("--replace 13105"), holds("$C"),
		run("mkdir backup"),
	}},
	{"docs/durable.md", "one process", []step{run("kvctl up --replicas 3"), given("test -d cluster/shard-a-2")}},
	{"docs/failures.md", "rescue of groups", []step{
		given("shardcontroller 13100 --data-dir c &",
			"server 13103 13100 --data-dir a1 --group a --members 13103,13104,13105 &",
			"server 13104 13100 --data-dir a2 --group a --members 13103,13104,13105 &",
			"server 13105 13100 --data-dir a3 --group a --members 13103,13104,13105 &",
			"server 13106 13100 --data-dir lone &",
			"client 13100 balance", "client 13100 put apple red", "kill -KILL %1; ! wait %1"),
		run("--controller 14100"), holds("14100"),
	}},
	{"docs/failures.md", "rescue", []step{
		given("shardcontroller 13100 &", "server 13101 13100 &", "server 13102 13100 &",
			"client 13100 balance", "client 13100 put apple red", "kill -KILL %1; ! wait %1", "shardcontroller 13100 &"),
		run("build/server 13103"), run("--controller 13100"), holds("13100"),
	}},

	{"README.md", "make run", []step{run("make check")}},
	{"README.md", "a move", []step{run("$ make run").varying(`http://.*|(config|move) \d+|[\d.]+[µm]?s\b`)}},
	{"README.md", "a router", []step{run("--router 7000"), run("$ curl").varying(`"[0-9a-f]{16}"`)}},
	{"README.md", "four terminals", []step{
		run("build/shardcontroller"), given("client 13100 balance", "client 13100 put apple red"),
	}},

	{"docs/balancing.md", "a hot prefix", []step{run("make run")}},
	{"docs/bench.md", "kvctl bench", []step{aCluster, run("kvctl bench")}},
	{"docs/dashboard.md", "the page", []step{run("--http 8080"), given("curl http://127.0.0.1:8080/")}},
	{"docs/data.md", "in and out", []step{
		aCluster, run("$ build/kvctl import"),
		given(`printf 'put blob "\\xfe\\x00"' | client 13100`),
		sample("value_base64", "kvctl export --controller 13100"),
		given(`printf 'key,value\na,1\nb,2\n,3\n' > fruit.csv`),
		sample("error: fruit.csv", "kvctl import --controller 13100 fruit.csv"),
	}},
	{"docs/lessons.md", "the first", []step{run("kvctl lesson")}},
	{"docs/machines.md", "on one machine", []step{
		run("kvctl certs"),
		given("D=~/shardkv-certs", "shardcontroller 13100 --certs-dir $D &", "server 13101 13100 --certs-dir $D &",
			"router --controller 13100 --certs-dir $D --token-file $D/token --tls-cert $D/node.crt --tls-key $D/node.key &"),
		run("balance"),
	}},
	{"docs/monitoring.md", "a server", []step{given("shardcontroller 13100 &"), run("--http 9101")}},
	{"docs/monitoring.md", "a member", []step{
		given(`echo '{"shards": [{"name": "shard-a", "members": ["127.0.0.1:7011", "127.0.0.1:7012", "127.0.0.1:7013"]}]}' > ring.json`,
			"server 7011 --ring ring.json --data-dir a1 --log-format json --http 9101 2>> log &",
			"server 7012 --ring ring.json --data-dir a2 --log-format json 2>> log &",
			"server 7013 --ring ring.json --data-dir a3 --log-format json 2>> log &"),
		sample(`"role"`, "curl http://127.0.0.1:9101/healthz").varying(`:"(leader|follower)"|\d+`),
		sample(`"event"`, "cat log").varying(`"time":"[^"]+"|\d+`),
	}},

	{"docs/placement.md", "one process", []step{run("kvctl up --placement hash\n")}},
	{"docs/placement.md", "processes", []step{run("shardcontroller"), given("client 13100 put apple red")}},
	{"docs/placement.md", "a cache", []step{run("--capacity")}},
	{"docs/placement.md", "a ring file", []step{
		save("virtual_nodes", "ring.json"), run("server 7011"), run("$ client --ring"),
		given("sed s/shard-b/shard-a/ ring.json > twice && mv twice ring.json"),
		sample("is repeated", "client --ring ring.json query"),
	}},

	{"docs/redis.md", "plain", []step{run("MSET"), run("--scan")}},
	{"docs/redis.md", "TLS", []step{
		aCluster, given("kvctl certs certs 127.0.0.1", "echo secret > token"),
		given("router --controller 13100 --resp 6379 --token-file token --tls-cert certs/node.crt --tls-key certs/node.key &"),
		run("--tls"),
	}},

	{"docs/router.md", "keys", []step{
		aCluster, run("-d red"), given("client 13100 multiput ant small apricot orange"), run("prefix=a"),
		run("If-Match"), sample("about:blank", "curl http://127.0.0.1:7000/v1/keys/pear"),
	}},
	{"docs/router.md", "a token", []step{aCluster, given("client 13100 put apple red"), run("--token-file")}},
	{"docs/router.md", "no write is lost", []step{
		given(`echo '{"shards": [{"name": "shard-a", "members": ["127.0.0.1:7011"]},`+
			` {"name": "shard-b", "members": ["127.0.0.1:7021"]}]}' > ring.json`,
			"server 7011 --ring ring.json &", "server 7021 --ring ring.json &", "router --ring ring.json &"),
		sample(`"shards"`, "curl http://127.0.0.1:7000/healthz"),
		run("$ kvctl load").varying(`\d+ writes acknowledged in \d+ seconds?|pause: [\d.]+`),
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
