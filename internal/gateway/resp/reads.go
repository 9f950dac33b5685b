package resp

import (
	"context"

	"shardkv/client"
	"shardkv/common"
)

func get(keys []string) job {
	return job{keys: keys, verb: plainGet, run: func(ctx context.Context, kv *client.ShardKvClient) (reply, error) {
		items, err := kv.GetItems(ctx, keys)
		if err != nil {
			return reply{}, err
		}
		return valueOf(items[0]), nil
	}}
}

func mget(keys []string) job {
	slots := min(len(keys), common.MaxBatchBytes/common.MaxValueBytes)
	return job{keys: keys, slots: slots, run: func(ctx context.Context, kv *client.ShardKvClient) (reply, error) {
		items, err := kv.GetItems(ctx, keys)
		values := make([]reply, len(items))
		for i, item := range items {
			values[i] = valueOf(item)
		}
		return array(values...), err
	}}
}

func strlen(keys []string) job {
	return stat(keys, func(items []client.Item) reply { return integer(int64(items[0].Size)) })
}

func typeOf(keys []string) job {
	return stat(keys, func(items []client.Item) reply {
		if items[0].Found {
			return status("string")
		}
		return status("none")
	})
}

func exists(keys []string) job {
	return stat(keys, func(items []client.Item) reply {
		var found int64
		for _, item := range items {
			if item.Found {
				found++
			}
		}
		return integer(found)
	})
}

// dbsize is about every key, so it runs alone.
func dbsize([]string) job {
	return job{slots: window, run: func(ctx context.Context, kv *client.ShardKvClient) (reply, error) {
		count, err := kv.Count(ctx)
		return integer(int64(count)), err
	}}
}

// stat makes a job that needs no values.
func stat(keys []string, describe func([]client.Item) reply) job {
	return job{keys: keys, run: func(ctx context.Context, kv *client.ShardKvClient) (reply, error) {
		items, err := kv.StatItems(ctx, keys)
		if err != nil {
			return reply{}, err
		}
		return describe(items), nil
	}}
}

func valueOf(item client.Item) reply {
	if item.Found {
		return bulk(item.Value)
	}
	return null()
}
