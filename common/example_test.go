package common_test

import (
	"fmt"
	"log"

	"shardkv/common"
)

// The upper bound covers every key that starts with it, and case is ignored.
func ExampleNewShard() {
	shard, err := common.NewShard("A", "G")
	if err != nil {
		log.Fatal(err)
	}
	for _, key := range []string{"apple", "Grape", "kiwi"} {
		fmt.Println(key, shard.Contains(key))
	}
	// Output:
	// apple true
	// Grape true
	// kiwi false
}

func ExampleParseShards() {
	shards, err := common.ParseShards("[0, K], [Y, Z]")
	if err != nil {
		log.Fatal(err)
	}
	for _, shard := range shards {
		fmt.Println(shard, shard.Contains("zebra"))
	}
	// Output:
	// [0, K] false
	// [Y, Z] true
}

func ExampleSplitInto() {
	fmt.Println(common.SplitInto(3))
	// Output: [[0, B] [C, N] [O, Z]]
}

func ExampleConfig_GetServer() {
	halves := common.SplitInto(2)
	config, err := common.NewConfig(1, map[string][]common.Shard{"left": {halves[0]}, "right": {halves[1]}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(config.GetServer("apple"))
	fmt.Println(config.GetServer("plum"))
	// Output:
	// left true
	// right true
}
