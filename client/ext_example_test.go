package client_test

import (
	"context"
	"encoding/hex"
	"fmt"

	"shardkv/client"
)

func ExampleShardKvClient_Scan() {
	kv, stop := dialExampleCluster()
	defer stop()

	ctx := context.Background()
	check(kv.MultiPut(ctx, []string{"user:2", "user:1", "order:1"}, []string{"Bob", "Ada", "tea"}))
	for entry, err := range kv.Scan(ctx, client.Range{Prefix: "user:"}) {
		check(err)
		fmt.Println(entry.Key, entry.Value)
	}
	// Output:
	// user:1 Ada
	// user:2 Bob
}

// Ranges ignore the case of ASCII letters, so keys are not in byte order. That
// reorders binary keys, and base62 keys too. Keys in hex keep their order,
// because hex uses letters of only one case.
func ExampleShardKvClient_Scan_keyOrder() {
	kv, stop := dialExampleCluster()
	defer stop()

	// As text, the bytes 66, 90 and 97 are "B", "Z" and "a".
	ctx := context.Background()
	for _, id := range []byte{66, 90, 97} {
		binary := []byte{id}
		check(kv.Put(ctx, "raw:"+string(binary), fmt.Sprint(id)))
		check(kv.Put(ctx, "hex:"+hex.EncodeToString(binary), fmt.Sprint(id)))
	}

	for _, prefix := range []string{"raw:", "hex:"} {
		var ids []string
		for entry, err := range kv.Scan(ctx, client.Range{Prefix: prefix}) {
			check(err)
			ids = append(ids, entry.Value)
		}
		fmt.Println(prefix, ids)
	}
	// Output:
	// raw: [97 66 90]
	// hex: [66 90 97]
}
