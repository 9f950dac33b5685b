package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"shardkv/client"
	"shardkv/common"
	"shardkv/server"
	"shardkv/shardcontroller"
)

// Dial needs only the controller's address. The client finds each key's server.
func Example() {
	controller, stop := startExampleCluster()
	defer stop()

	ctx := context.Background()
	kv, err := client.Dial(ctx, controller)
	check(err)
	defer kv.Close()

	check(kv.Put(ctx, "apple", "red"))
	check(kv.Append(ctx, "apple", " and green"))
	value, err := kv.Get(ctx, "apple")
	check(err)
	fmt.Println(value)

	_, err = kv.Delete(ctx, "apple")
	check(err)
	_, err = kv.Get(ctx, "apple")
	fmt.Println(errors.Is(err, client.ErrNotFound))
	// Output:
	// red and green
	// true
}

// A SimpleClient talks to one server, which needs no controller.
func ExampleDialServer() {
	ctx := context.Background()
	s, err := server.Start(ctx, server.Options{Listen: "0"})
	check(err)
	defer s.Close()

	kv, err := client.DialServer(ctx, s.Addr())
	check(err)
	defer kv.Close()
	check(kv.Put(ctx, "apple", "red"))
	fmt.Println(kv.Get(ctx, "apple"))
	// Output: red <nil>
}

// The keys of a batch may be on different servers. The values come back in the
// order of the keys.
func ExampleShardKvClient_MultiGet() {
	kv, stop := dialExampleCluster()
	defer stop()

	ctx := context.Background()
	check(kv.MultiPut(ctx, []string{"apple", "plum"}, []string{"red", "purple"}))
	values, err := kv.MultiGet(ctx, []string{"plum", "apple"})
	check(err)
	fmt.Println(values)
	// Output: [purple red]
}

// A write that names the tag it has read fails if anyone has written since.
func ExampleShardKvClient_PutIf() {
	kv, stop := dialExampleCluster()
	defer stop()

	ctx := context.Background()
	tag, _, err := kv.PutIf(ctx, "seat:12", "free", client.Condition{Absent: true})
	check(err)

	unchanged := client.Condition{Match: []client.Tag{tag}}
	for _, name := range []string{"Ada", "Bob"} {
		_, _, err := kv.PutIf(ctx, "seat:12", name, unchanged)
		if errors.Is(err, client.ErrConditionFailed) {
			fmt.Println(name, "is too late")
			continue
		}
		check(err)
		fmt.Println(name, "has the seat")
	}
	// Output:
	// Ada has the seat
	// Bob is too late
}

func ExampleShardKvClient_Increment() {
	kv, stop := dialExampleCluster()
	defer stop()

	ctx := context.Background()
	fmt.Println(kv.Increment(ctx, "visits", 5))
	fmt.Println(kv.Increment(ctx, "visits", -2))
	// Output:
	// 5 <nil>
	// 3 <nil>
}

// A key can be used throughout its move.
func ExampleShardKvClient_Move() {
	kv, stop := dialExampleCluster()
	defer stop()

	ctx := context.Background()
	check(kv.Put(ctx, "apple", "red"))
	config, err := kv.Query(ctx)
	check(err)
	second := config.Servers()[1]
	fmt.Println("before:", config.Shards(second))

	shard, err := common.NewShard("A", "C")
	check(err)
	check(kv.Move(ctx, second, shard))
	fmt.Println(kv.Get(ctx, "apple"))

	// Move changes the owner at once. Wait returns when the keys have followed.
	check(kv.Wait(ctx))
	config, err = kv.Query(ctx)
	check(err)
	fmt.Println("after:", config.Shards(second))
	// Output:
	// before: [[I, Z]]
	// red <nil>
	// after: [[A, C] [I, Z]]
}

// startExampleCluster starts a controller and two servers that share the
// keyspace. Package shardkvtest does this for a test in one call.
func startExampleCluster() (address string, stop func()) {
	ctx := context.Background()
	controller, err := shardcontroller.Start(shardcontroller.Options{Listen: "0"})
	check(err)
	options := server.Options{Listen: "0", Controller: controller.Addr()}
	first, err := server.Start(ctx, options)
	check(err)
	second, err := server.Start(ctx, options)
	check(err)

	admin, err := client.Dial(ctx, controller.Addr())
	check(err)
	defer admin.Close()
	check(admin.Balance(ctx))
	return controller.Addr(), func() {
		first.Close()
		second.Close()
		controller.Close()
	}
}

func dialExampleCluster() (kv *client.ShardKvClient, stop func()) {
	controller, stopCluster := startExampleCluster()
	kv, err := client.Dial(context.Background(), controller)
	check(err)
	return kv, func() {
		kv.Close()
		stopCluster()
	}
}

// check panics, so that a failed example shows the line that failed.
func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}
