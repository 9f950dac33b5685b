package server_test

import (
	"context"
	"fmt"
	"log"

	"shardkv/client"
	"shardkv/server"
	"shardkv/shardcontroller"
)

// Without a controller, a server takes every key.
func ExampleStart() {
	ctx := context.Background()
	s, err := server.Start(ctx, server.Options{Listen: "0"})
	check(err)
	defer s.Close()

	kv, err := client.DialServer(ctx, s.Addr())
	check(err)
	defer kv.Close()
	check(kv.MultiPut(ctx, []string{"plum", "apple"}, []string{"purple", "red"}))

	for key, value := range s.All() {
		fmt.Println(key, value)
	}
	// Output:
	// apple red
	// plum purple
}

// Shutdown hands a server's keys to another server before it stops.
func ExampleServer_Shutdown() {
	ctx := context.Background()
	controller, err := shardcontroller.Start(shardcontroller.Options{Listen: "0"})
	check(err)
	defer controller.Close()
	kv, err := client.Dial(ctx, controller.Addr())
	check(err)
	defer kv.Close()

	options := server.Options{Listen: "0", Controller: controller.Addr()}
	leaving, err := server.Start(ctx, options)
	check(err)
	check(kv.Balance(ctx))
	check(kv.Put(ctx, "apple", "red"))

	staying, err := server.Start(ctx, options)
	check(err)
	defer staying.Close()
	check(leaving.Shutdown(ctx))
	fmt.Println(kv.Get(ctx, "apple"))
	// Output: red <nil>
}

// check panics, so that a failed example shows the line that failed.
func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}
