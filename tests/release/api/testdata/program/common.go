package main

import (
	"fmt"

	"shardkv/common"
)

// The limits are untyped constants, so they fit any integer type.
const (
	_ uint16  = common.MaxKeyBytes
	_ int64   = common.MaxValueBytes
	_ uint32  = common.MaxBatchKeys
	_ float64 = common.MaxBatchBytes
	_ int16   = common.MaxServers
	_ uint    = common.MaxShards
)

// Both print as values, and not only through a pointer.
var _, _ fmt.Stringer = common.Shard{}, common.Config{}

func useCommon() {
	heading("limits and errors")
	show(common.MaxKeyBytes, common.MaxValueBytes, common.MaxBatchKeys, common.MaxBatchBytes, common.MaxServers, common.MaxShards)
	for _, kind := range kinds {
		show(kind.inCommon, kind.inClient == kind.inCommon)
	}

	heading("shards")
	shard := must(common.NewShard("a", "g"))
	start, end := shard.Bounds()
	show(shard.String(), start, end, shard.Contains("Grape"), shard.Contains("hat"))
	show(shard == must(common.ShardBetween(start, end)), common.Shard{} == must(common.NewShard("0", "Z")))
	show(map[common.Shard]string{shard: "a shard is a map key"}[must(common.ParseShards("[A, G]"))[0]])
	show(common.NewShard("z", "a"))
	show(common.ShardBetween("A0", "B"))
	show(common.ParseShards(`[0, K], ["Y0", end)`))
	show(common.ParseShards("[A"))
	show(common.SplitInto(0), common.SplitInto(3), common.SplitInto(40))

	heading("configs")
	halves := common.SplitInto(2)
	showConfig(common.Config{})
	config := must(common.NewConfig(7, map[string][]common.Shard{"x": halves[:1], "y": halves[1:], "idle": nil}))
	show(config.Number())
	showConfig(config)
	low := must(common.ShardBetween("", "8000000000000000"))
	high := must(common.ShardBetween("8000000000000000", ""))
	showConfig(must(common.NewHashConfig(8, map[string][]common.Shard{"x": {low}, "y": {high}})))
	_, err := common.NewConfig(9, map[string][]common.Shard{"x": {shard, shard}})
	show(err)
}

func showConfig(config common.Config) {
	show(config.Hashed(), config.String())
	for _, name := range config.Servers() {
		show(name, config.Shards(name))
	}
	for _, key := range []string{"apple", "Apple", "pear", "zebra", "日本"} {
		show(config.GetServer(key))
	}
}
