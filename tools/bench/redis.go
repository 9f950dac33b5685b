package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redis/rueidis"

	"shardkv/tools/bench/load"
)

const redisSlots = 16384

// A redisCluster is three primaries with no replicas. With durable, a write is
// synced before it is acknowledged; without, nothing is saved.
type redisCluster struct {
	durable bool

	site      *site
	addresses []string
	nodes     []rueidis.Client // one for each, to give it orders
}

func launchRedis(site *site, address string, settings ...string) error {
	_, err := site.launch(redisServer.program, append([]string{"--bind", loopback, "--port", port(address), "--save", ""}, settings...)...)
	return err
}

func (r redisCluster) start(site *site) (system, error) {
	r.site, r.addresses = site, site.freeAddresses(shards)
	buses := site.freeAddresses(shards)
	for i, address := range r.addresses {
		settings := []string{"--cluster-enabled", "yes", "--cluster-port", port(buses[i])}
		if r.durable {
			settings = append(settings, "--appendonly", "yes", "--appendfsync", "always")
		}
		if err := launchRedis(site, address, settings...); err != nil {
			return nil, err
		}
		node, err := awaitRedis(site, address)
		if err != nil {
			return nil, err
		}
		r.nodes = append(r.nodes, node)
		first, last := strconv.Itoa(i*redisSlots/shards), strconv.Itoa((i+1)*redisSlots/shards-1)
		err = cmp.Or(order(node, "CLUSTER", "ADDSLOTSRANGE", first, last).Error(), order(node, "CLUSTER", "SET-CONFIG-EPOCH", strconv.Itoa(i+1)).Error())
		for earlier := range i {
			err = cmp.Or(err, order(node, "CLUSTER", "MEET", loopback, port(r.addresses[earlier]), port(buses[earlier])).Error())
		}
		if err != nil {
			return nil, err
		}
	}
	return &r, site.await("the cluster to form", r.formed)
}

func awaitRedis(site *site, address string) (node rueidis.Client, err error) {
	err = site.await(redisServer.program, func() (err error) {
		node, err = rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{address}, ForceSingleClient: true, DisableCache: true, DisableRetry: true})
		return err
	})
	if err == nil {
		site.onStop(node.Close)
	}
	return node, err
}

func order(node rueidis.Client, words ...string) rueidis.RedisResult {
	return node.Do(context.Background(), node.B().Arbitrary(words...).Build())
}

func (r *redisCluster) formed() error {
	for _, node := range r.nodes {
		if info, err := order(node, "CLUSTER", "INFO").ToString(); !strings.Contains(info, "cluster_state:ok") {
			return cmp.Or(err, errors.New("its state is not ok"))
		}
	}
	return nil
}

func (r *redisCluster) keyCounts() (counts []int, err error) {
	for _, node := range r.nodes {
		count, err := order(node, "DBSIZE").AsInt64()
		if err != nil {
			return nil, err
		}
		counts = append(counts, int(count))
	}
	return counts, nil
}

func (r *redisCluster) move(to int) (time.Duration, error) {
	lastSlot := fmt.Sprintf("%.0f", movingShare*redisSlots-1)
	commanded := time.Now()
	task, err := order(r.nodes[to], "CLUSTER", "MIGRATION", "IMPORT", "0", lastSlot).ToString()
	if err != nil {
		return 0, err
	}
	err = r.site.watch("the migration", func() error {
		tasks, err := order(r.nodes[to], "CLUSTER", "MIGRATION", "STATUS", "ID", task).ToArray()
		if err != nil || len(tasks) != 1 {
			return cmp.Or(err, errors.New("its task is gone"))
		}
		fields, err := tasks[0].AsMap()
		field := fields["state"]
		if state, _ := field.ToString(); state != "completed" {
			return cmp.Or(err, fmt.Errorf("its state is %q", state))
		}
		return nil
	})
	return time.Since(commanded), err
}

func (r *redisCluster) ways() []way {
	with := func(name string, helpers bool, option rueidis.ClientOption) way {
		// With no deadline, a retry would go on for ever. Redirects are still followed.
		option.InitAddress, option.DisableCache, option.DisableRetry = r.addresses, true, true
		return way{name: name, onlyBatches: helpers, dial: func() (load.Store, error) {
			connected, err := rueidis.NewClient(option)
			if helpers {
				return redisHelpers{redisStore{connected}}, err
			}
			return redisStore{connected}, err
		}}
	}
	return []way{
		with("rueidis, auto-pipelining", false, rueidis.ClientOption{}),
		with("rueidis, MaxFlushDelay 20µs", false, rueidis.ClientOption{MaxFlushDelay: 20 * time.Microsecond}),
		with("rueidis, 2 connections a server", false, rueidis.ClientOption{PipelineMultiplex: 1}),
		with("rueidis, MGet and MSet helpers", true, rueidis.ClientOption{}),
	}
}

// A redisStore sends a batch with DoMulti. MGET and MSET cannot cross slots.
type redisStore struct{ client rueidis.Client }

func (r redisStore) Get(ctx context.Context, key string) (string, error) {
	return r.client.Do(ctx, r.client.B().Get().Key(key).Build()).ToString()
}

func (r redisStore) Put(ctx context.Context, key, value string) error {
	return r.client.Do(ctx, r.client.B().Set().Key(key).Value(value).Build()).Error()
}

func (r redisStore) MultiGet(ctx context.Context, keys []string) (values []string, err error) {
	commands, values := make(rueidis.Commands, len(keys)), make([]string, len(keys))
	for i, key := range keys {
		commands[i] = r.client.B().Get().Key(key).Build()
	}
	for i, result := range r.client.DoMulti(ctx, commands...) {
		if values[i], err = result.ToString(); err != nil {
			return nil, err
		}
	}
	return values, nil
}

func (r redisStore) MultiPut(ctx context.Context, keys, values []string) error {
	commands := make(rueidis.Commands, len(keys))
	for i, key := range keys {
		commands[i] = r.client.B().Set().Key(key).Value(values[i]).Build()
	}
	for _, result := range r.client.DoMulti(ctx, commands...) {
		if err := result.Error(); err != nil {
			return err
		}
	}
	return nil
}

func (r redisStore) Close() error {
	r.client.Close()
	return nil
}

// redisHelpers sends a batch with rueidis's helpers.
type redisHelpers struct{ redisStore }

func (r redisHelpers) MultiGet(ctx context.Context, keys []string) ([]string, error) {
	found, err := rueidis.MGet(r.client, ctx, keys)
	values := make([]string, len(keys))
	for i := 0; i < len(keys) && err == nil; i++ {
		message := found[keys[i]]
		values[i], err = message.ToString()
	}
	return values, err
}

func (r redisHelpers) MultiPut(ctx context.Context, keys, values []string) error {
	pairs := make(map[string]string, len(keys))
	for i, key := range keys {
		pairs[key] = values[i]
	}
	for _, err := range rueidis.MSet(r.client, ctx, pairs) {
		if err != nil {
			return err
		}
	}
	return nil
}
