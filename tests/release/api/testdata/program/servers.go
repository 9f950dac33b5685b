package main

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"time"

	"shardkv/client"
	"shardkv/net"
	"shardkv/server"
	"shardkv/shardcontroller"
)

func useServers(ctx context.Context) {
	logger := slog.New(slog.DiscardHandler)
	// A user cannot name the types of Log and Around, but can set them to nil.
	var controller *shardcontroller.Controller = must(shardcontroller.Start(shardcontroller.Options{
		Listen: "0", Advertise: "", Network: net.TCP{}, Logger: logger, Placement: "range", Log: nil, Around: nil,
	}))
	start := func(name string) *server.Server {
		return must(server.Start(ctx, server.Options{
			Listen: "127.0.0.1:0", Advertise: "", Controller: controller.Addr(), Workers: 2, Poll: 10 * time.Millisecond,
			Network: net.TCP{}, Logger: logger, Group: name, Log: nil, Around: nil,
		}))
	}
	a, b := start("shard-a"), start("shard-b")
	useCluster(ctx, controller.Addr())

	heading("servers")
	kv := must(client.Dial(ctx, controller.Addr()))
	defer kv.Close()
	show(a.Name(), a.Addr(), maps.Collect(a.All()), maps.Collect(b.All()))
	show(a.Leave(ctx), kv.Wait(ctx), maps.Collect(b.All()))
	show(a.Join(ctx), a.Join(ctx))
	show(b.Shutdown(ctx), kv.Wait(ctx))
	show(kv.Count(ctx))
	show(a.Close(), controller.Shutdown(ctx))

	heading("a standalone cache")
	cache := must(server.Start(ctx, server.Options{Listen: "0", Capacity: 2}))
	defer cache.Close()
	simple := must(client.DialServer(ctx, cache.Addr()))
	for _, key := range []string{"first", "second", "third"} {
		check(simple.Put(ctx, key, "kept"))
	}
	for key, value := range cache.All() {
		show(key, value)
	}
	show(simple.Close())

	heading("bad options")
	_, err := server.Start(ctx, server.Options{Listen: "0", Workers: -1})
	show(err)
	_, err = shardcontroller.Start(shardcontroller.Options{Listen: "0", Placement: "random"})
	show(err)
}

func useHashPlacement(ctx context.Context, certs string) {
	heading("hash placement, over TLS")
	network := must(net.MutualTLS(certs))
	controller := must(shardcontroller.Start(shardcontroller.Options{Listen: "0", Network: network, Placement: "hash", VirtualNodes: 2}))
	defer controller.Close()
	for _, name := range []string{"shard-a", "shard-b"} {
		s := must(server.Start(ctx, server.Options{Listen: "0", Controller: controller.Addr(), Network: network, Group: name, Poll: 10 * time.Millisecond}))
		defer s.Close()
	}
	kv := must(client.Dial(ctx, controller.Addr(), client.WithNetwork(network)))
	defer kv.Close()
	check(kv.Wait(ctx))
	showConfig(must(kv.Query(ctx)))
	useData(ctx, kv)
}

func useRingFile(ctx context.Context) {
	heading("a ring file")
	// The file needs the address before the server starts, so the port is taken first.
	listener := must(net.TCP{}.Listen("127.0.0.1:0"))
	dir := must(os.MkdirTemp("", "ring"))
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "ring.json")
	ring := fmt.Sprintf(`{"virtual_nodes": 2, "shards": [{"name": "only", "members": [%q]}]}`, listener.Addr())
	check(os.WriteFile(path, []byte(ring), 0o600))
	s := must(server.Start(ctx, server.Options{Listen: listener.Addr().String(), Ring: path, Network: listening{listener: listener}}))
	defer s.Close()

	kv := must(client.DialRing(ctx, path))
	defer kv.Close()
	show(s.Name(), must(kv.Query(ctx)).Number(), kv.Join(ctx, "other:1"))
	useData(ctx, kv)
}
