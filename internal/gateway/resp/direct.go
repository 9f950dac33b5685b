package resp

import (
	"context"
	"errors"

	"shardkv/client"
	"shardkv/common"
	"shardkv/internal/ext/edit"
	"shardkv/internal/gateway/reply"
)

// This file has the commands that are one call of the client, and no transaction.

// atHolder has the key's holder run the command.
func atHolder(_ *session, words []string) job {
	return job{keys: words[1:2], run: func(ctx context.Context, kv *client.ShardKvClient) (reply.Value, error) {
		encoded, err := kv.Edit(ctx, edit.Of(words))
		if err != nil {
			return reply.Value{}, err
		}
		return reply.Parse(encoded)
	}}
}

func get(_ *session, words []string) job {
	keys := words[1:]
	return job{keys: keys, verb: plainGet, run: func(ctx context.Context, kv *client.ShardKvClient) (reply.Value, error) {
		items, err := kv.GetItems(ctx, keys)
		if err != nil {
			return reply.Value{}, err
		}
		return valueOf(items[0]), nil
	}}
}

func valueOf(item client.Item) reply.Value {
	if item.Found {
		return reply.Bulk(item.Value)
	}
	return reply.Null()
}

func mget(_ *session, words []string) job {
	keys := words[1:]
	slots := min(len(keys), common.MaxBatchBytes/common.MaxValueBytes)
	return job{keys: keys, slots: slots, run: func(ctx context.Context, kv *client.ShardKvClient) (reply.Value, error) {
		items, err := kv.GetItems(ctx, keys)
		values := make([]reply.Value, len(items))
		for i, item := range items {
			values[i] = valueOf(item)
		}
		return reply.Array(values...), err
	}}
}

func strlen(_ *session, words []string) job {
	return stat(words[1:], func(items []client.Item) reply.Value { return reply.Integer(int64(items[0].Size)) })
}

func typeOf(_ *session, words []string) job {
	return stat(words[1:], func(items []client.Item) reply.Value {
		return edit.Run(edit.Of(words), &edit.Value{Exists: items[0].Found}, 0)
	})
}

func exists(_ *session, words []string) job {
	return stat(words[1:], func(items []client.Item) reply.Value {
		var found int64
		for _, item := range items {
			if item.Found {
				found++
			}
		}
		return reply.Integer(found)
	})
}

// stat makes a job that needs no values.
func stat(keys []string, describe func([]client.Item) reply.Value) job {
	return job{keys: keys, run: func(ctx context.Context, kv *client.ShardKvClient) (reply.Value, error) {
		items, err := kv.StatItems(ctx, keys)
		if err != nil {
			return reply.Value{}, err
		}
		return describe(items), nil
	}}
}

func set(s *session, words []string) job {
	if len(words) == 3 {
		return job{keys: words[1:2], verb: plainSet, value: words[2], run: func(ctx context.Context, kv *client.ShardKvClient) (reply.Value, error) {
			return reply.OK(), kv.Put(ctx, words[1], words[2])
		}}
	}
	options, ok := edit.ParseSetOptions(words[3:])
	condition := client.Condition{Absent: options.Condition == "nx", Exists: options.Condition == "xx"}
	switch {
	case !ok:
		return answer(edit.SyntaxError())
	case options.Expiry != "":
		return atHolder(s, words)
	case options.WantsOld:
		return swap(words, condition)
	}
	return putIf(words, condition, reply.OK(), reply.Null())
}

func setNX(_ *session, words []string) job {
	return putIf(words, client.Condition{Absent: true}, reply.Integer(1), reply.Integer(0))
}

func putIf(words []string, condition client.Condition, written, refused reply.Value) job {
	return job{keys: words[1:2], run: func(ctx context.Context, kv *client.ShardKvClient) (reply.Value, error) {
		_, _, err := kv.PutIf(ctx, words[1], words[2], condition)
		if errors.Is(err, client.ErrConditionFailed) {
			return refused, nil
		}
		return written, err
	}}
}

func swap(words []string, condition client.Condition) job {
	return job{keys: words[1:2], run: func(ctx context.Context, kv *client.ShardKvClient) (reply.Value, error) {
		old, err := kv.Swap(ctx, words[1], words[2], condition)
		if errors.Is(err, client.ErrConditionFailed) {
			err = nil
		}
		return valueOf(old), err
	}}
}

func mset(_ *session, words []string) job {
	args := words[1:]
	if len(args)%2 != 0 {
		return answer(wrongArity("mset"))
	}
	keys, values := make([]string, len(args)/2), make([]string, len(args)/2)
	for i := range keys {
		keys[i] = args[2*i]
		values[i] = args[2*i+1]
	}
	return job{keys: keys, run: func(ctx context.Context, kv *client.ShardKvClient) (reply.Value, error) {
		return reply.OK(), kv.MultiPut(ctx, keys, values)
	}}
}

func appendValue(_ *session, words []string) job {
	return job{keys: words[1:2], run: func(ctx context.Context, kv *client.ShardKvClient) (reply.Value, error) {
		size, err := kv.AppendSize(ctx, words[1], words[2])
		return reply.Integer(int64(size)), err
	}}
}

func getDel(_ *session, words []string) job {
	return job{keys: words[1:], run: func(ctx context.Context, kv *client.ShardKvClient) (reply.Value, error) {
		old, err := kv.Delete(ctx, words[1])
		if errors.Is(err, client.ErrNotFound) {
			return reply.Null(), nil
		}
		return reply.Bulk(old), err
	}}
}

func del(_ *session, words []string) job {
	return job{keys: words[1:], run: func(ctx context.Context, kv *client.ShardKvClient) (reply.Value, error) {
		deleted, err := kv.MultiDelete(ctx, words[1:])
		return reply.Integer(int64(deleted)), err
	}}
}

func increment(_ *session, words []string) job {
	delta, problem := edit.Delta(words[0], words[2:])
	if problem.IsError() {
		return answer(problem)
	}
	return job{keys: words[1:2], run: func(ctx context.Context, kv *client.ShardKvClient) (reply.Value, error) {
		sum, err := kv.Increment(ctx, words[1], delta)
		return reply.Integer(sum), err
	}}
}
