package shardkvtest_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"

	"shardkv/shardkvtest"
)

// A key that is written through the Go client can be read over HTTP. In a test
// function, one line starts the cluster and arranges to close it:
//
//	cluster := shardkvtest.Start(t, shardkvtest.Options{})
func Example() {
	cluster, err := shardkvtest.New(shardkvtest.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()

	ctx := context.Background()
	if err := cluster.Client.Put(ctx, "apple", "red"); err != nil {
		log.Fatal(err)
	}

	response, err := http.Get(cluster.URL + "/v1/keys/apple")
	if err != nil {
		log.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(string(body))
	// Output: red
}
