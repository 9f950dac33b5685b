package main

import (
	"context"
	"encoding/json"
	"slices"

	"shardkv/client"
	"shardkv/common"
)

// useCluster needs a new cluster of shard-a and shard-b, which own nothing yet.
func useCluster(ctx context.Context, controller string) {
	heading("cluster")
	network := &countingNetwork{}
	options := []client.Option{client.WithNetwork(network)}
	var kv *client.ShardKvClient = must(client.Dial(ctx, controller, options...))
	show(network.dials.Load() > 0, kv.Put(ctx, "apple", "too early"))
	show(kv.Balance(ctx), kv.Wait(ctx))
	showConfig(must(kv.Query(ctx)))
	useData(ctx, kv)

	heading("one server")
	var simple *client.SimpleClient = must(client.DialServer(ctx, serverStatus(ctx, kv, "shard-a").Leader, options...))
	show(simple.Get(ctx, "zebra"))
	show(kv.Move(ctx, "shard-a", common.Shard{}), kv.Wait(ctx))
	useData(ctx, simple)
	show(simple.Close())

	heading("moves")
	check(kv.MultiPut(ctx, []string{"apple", "pear", "zebra"}, []string{"red", "green", "striped"}))
	show(kv.Move(ctx, "shard-b", must(common.ParseShards("[A, B], [Y, Z]"))...), kv.Wait(ctx))
	show(kv.Move(ctx, "nobody", common.Shard{}))
	showConfig(must(kv.Query(ctx)))
	show(kv.MultiGet(ctx, []string{"apple", "pear", "zebra"}))
	show(kv.Locate("apple"), kv.Locate("pear"))
	show(kv.Count(ctx))

	heading("membership")
	show(kv.Join(ctx, "absent:1"), kv.Join(ctx, "absent:1"), kv.Leave(ctx, "absent:1"))
	show(kv.Join(ctx, "absent:2"), kv.ForceLeave(ctx, "absent:2"), kv.Leave(ctx, "absent:3"), kv.Wait(ctx))
	useStatus(ctx, kv)
	useWatch(ctx, kv)
	show(kv.Close())
	show(kv.Get(ctx, "apple"))
	heading("end of cluster")
}

func serverStatus(ctx context.Context, kv *client.ShardKvClient, name string) client.ServerStatus {
	var found client.ServerStatus
	await(ctx, func() bool {
		for _, s := range must(kv.Status(ctx)).Servers {
			if s.Name == name {
				found = s
			}
		}
		return found.Leader != ""
	})
	return found
}

func useStatus(ctx context.Context, kv *client.ShardKvClient) {
	heading("status")
	// The counts are as of a server's last poll.
	await(ctx, func() bool {
		s := serverStatus(ctx, kv, "shard-b")
		return s.Keys == 2 && s.Requests > 0
	})
	var status client.Status = must(kv.Status(ctx))
	show(status.Version == must(kv.Query(ctx)).Number(), status.Controller.Name, len(status.Moves), len(status.Losses), status.Pending)
	for _, s := range status.Servers {
		show(s.Name, s.State, s.Evictions, s.Term > 0, len(s.Members) > 0)
	}

	// Newer versions may add names to the JSON, so this reads a released document
	// where it could have printed one.
	var parsed client.Status
	check(json.Unmarshal([]byte(`{"version": 1, "controller": {"name": "c"}, "pending": ["p"], "warnings": ["w"],
		"servers": [{"name": "s", "state": "up", "leader": "l", "keys": 2, "requests": 3, "evictions": 4, "term": 5,
			"members": [{"address": "m", "up": true, "lag": 6}]}],
		"moves": [{"id": 7, "from": "f", "to": "t", "shards": ["[A, B]"], "keys": 8}],
		"losses": [{"server": "s", "shards": ["[C, D]"], "reason": "r"}]}`), &parsed))
	show(parsed.Version, parsed.Controller.Name, parsed.Pending, parsed.Warnings)
	s := parsed.Servers[0]
	show(s.Name, s.State, s.Leader, s.Keys, s.Requests, s.Evictions, s.Term)
	show(slices.Contains(s.Members, client.MemberStatus{Address: "m", Up: true, Lag: 6}))
	var move client.MoveStatus = parsed.Moves[0]
	show(move.ID, move.From, move.To, move.Shards, move.Keys)
	var loss client.Loss = parsed.Losses[0]
	show(loss.Server, loss.Shards, loss.Reason)
}

func useWatch(ctx context.Context, kv *client.ShardKvClient) {
	heading("watch")
	current := client.Event{Config: must(kv.Query(ctx)).Number()}
	var sawConfig bool
	var leader client.Event
	for event := range kv.Watch(ctx) {
		sawConfig = sawConfig || event == current
		if event.Group == "shard-a" && event.Role == "leader" {
			leader = event
		}
		if sawConfig && leader != (client.Event{}) {
			break
		}
	}
	show(sawConfig, leader.Group, leader.Member == leader.Leader, leader.Term > 0, leader.ReadOnly)
}
