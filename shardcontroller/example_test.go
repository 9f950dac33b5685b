package shardcontroller_test

import (
	"context"
	"fmt"
	"log"

	"shardkv/client"
	"shardkv/server"
	"shardkv/shardcontroller"
)

// A server joins by itself, and owns nothing until it is given shards.
func ExampleStart() {
	controller, err := shardcontroller.Start(shardcontroller.Options{Listen: "0"})
	check(err)
	defer controller.Close()

	ctx := context.Background()
	s, err := server.Start(ctx, server.Options{Listen: "0", Controller: controller.Addr()})
	check(err)
	defer s.Close()

	admin, err := client.Dial(ctx, controller.Addr())
	check(err)
	defer admin.Close()
	config, err := admin.Query(ctx)
	check(err)
	fmt.Println("after joining:", config.Shards(s.Name()))

	check(admin.Balance(ctx))
	config, err = admin.Query(ctx)
	check(err)
	fmt.Println("after Balance:", config.Shards(s.Name()))
	// Output:
	// after joining: []
	// after Balance: [[0, Z]]
}

// check panics, so that a failed example shows the line that failed.
func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}
