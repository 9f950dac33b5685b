package durable_test

import (
	"context"
	"fmt"
	"log"
	"net"
	"os"
	"path/filepath"
	"sync"

	"shardkv/client"
	"shardkv/durable"
	"shardkv/server"
	"shardkv/shardcontroller"
)

// A durable server still has its keys after a restart.
func ExampleLog() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir) //nolint:errcheck // The directory is a temporary one.
	options := server.Options{Listen: "0", Log: durable.Log(durable.Options{Dir: dir})}

	first, err := server.Start(ctx, options)
	check(err)
	kv, err := client.DialServer(ctx, first.Addr())
	check(err)
	check(kv.Put(ctx, "apple", "red"))
	kv.Close()
	first.Close()

	second, err := server.Start(ctx, options)
	check(err)
	defer second.Close()
	kv, err = client.DialServer(ctx, second.Addr())
	check(err)
	defer kv.Close()
	fmt.Println(kv.Get(ctx, "apple"))
	// Output: red <nil>
}

// A group of three serves while any two of its members are up. The members
// would usually be on three machines. A group of controllers is made in the same
// way, and its address is the members' addresses with commas between.
func ExampleLog_group() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir) //nolint:errcheck // The directory is a temporary one.

	// A group needs a controller that is durable too.
	controller, err := shardcontroller.Start(shardcontroller.Options{
		Listen: "0",
		Log:    durable.Log(durable.Options{Dir: filepath.Join(dir, "controller")}),
	})
	check(err)
	defer controller.Close()

	// No member's Start returns before the group has formed, so each needs a goroutine.
	addresses := freeAddresses(3)
	members := make([]*server.Server, len(addresses))
	var starting sync.WaitGroup
	for i, address := range addresses {
		starting.Go(func() {
			member, err := server.Start(ctx, server.Options{
				Listen:     address,
				Controller: controller.Addr(),
				Group:      "fruit",
				Log: durable.Log(durable.Options{
					Dir:       filepath.Join(dir, fmt.Sprint("member", i)),
					Members:   addresses,
					OnFailure: func(err error) { log.Println(address, "cannot take part:", err) },
				}),
			})
			check(err)
			members[i] = member
		})
	}
	starting.Wait()
	defer members[1].Close()
	defer members[2].Close()

	kv, err := client.Dial(ctx, controller.Addr())
	check(err)
	defer kv.Close()
	check(kv.Balance(ctx))
	check(kv.Put(ctx, "apple", "red"))

	members[0].Close()
	fmt.Println(kv.Get(ctx, "apple"))
	// Output: red <nil>
}

// freeAddresses stands in for the fixed addresses of a real deployment.
func freeAddresses(n int) []string {
	var addresses []string
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		check(err)
		defer listener.Close()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses
}

// check panics, so that a failed example shows the line that failed.
func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}
