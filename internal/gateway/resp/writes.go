package resp

import (
	"context"
	"errors"
	"math"
	"strings"

	"shardkv/client"
	"shardkv/internal/keyspace"
)

func set(args []string) job {
	var condition client.Condition
	var wantsOld bool
	for _, option := range args[2:] {
		switch strings.ToLower(option) {
		case "nx":
			condition.Absent = true
		case "xx":
			condition.Exists = true
		case "get":
			wantsOld = true
		case "ex", "px", "exat", "pxat", "keepttl":
			return answer(failure(noExpiry))
		default:
			return answer(failure("syntax error"))
		}
	}
	switch {
	case len(args) == 2:
		return put(args)
	case condition.Absent && condition.Exists:
		return answer(failure("syntax error"))
	case wantsOld:
		return swap(args, condition)
	}
	return putIf(args, condition, okay(), null())
}

func put(args []string) job {
	return job{keys: args[:1], verb: plainSet, value: args[1], run: func(ctx context.Context, kv *client.ShardKvClient) (reply, error) {
		return okay(), kv.Put(ctx, args[0], args[1])
	}}
}

func setnx(args []string) job {
	return putIf(args, client.Condition{Absent: true}, integer(1), integer(0))
}

func putIf(args []string, condition client.Condition, written, refused reply) job {
	return job{keys: args[:1], run: func(ctx context.Context, kv *client.ShardKvClient) (reply, error) {
		_, _, err := kv.PutIf(ctx, args[0], args[1], condition)
		if errors.Is(err, client.ErrConditionFailed) {
			return refused, nil
		}
		return written, err
	}}
}

func swap(args []string, condition client.Condition) job {
	return job{keys: args[:1], run: func(ctx context.Context, kv *client.ShardKvClient) (reply, error) {
		old, err := kv.Swap(ctx, args[0], args[1], condition)
		if errors.Is(err, client.ErrConditionFailed) {
			err = nil
		}
		return valueOf(old), err
	}}
}

func mset(args []string) job {
	if len(args)%2 != 0 {
		return answer(wrongArity("mset"))
	}
	keys, values := make([]string, len(args)/2), make([]string, len(args)/2)
	for i := range keys {
		keys[i] = args[2*i]
		values[i] = args[2*i+1]
	}
	return job{keys: keys, run: func(ctx context.Context, kv *client.ShardKvClient) (reply, error) {
		return okay(), kv.MultiPut(ctx, keys, values)
	}}
}

func appendValue(args []string) job {
	return job{keys: args[:1], run: func(ctx context.Context, kv *client.ShardKvClient) (reply, error) {
		size, err := kv.AppendSize(ctx, args[0], args[1])
		return integer(int64(size)), err
	}}
}

func getdel(keys []string) job {
	return job{keys: keys, run: func(ctx context.Context, kv *client.ShardKvClient) (reply, error) {
		old, err := kv.Delete(ctx, keys[0])
		if errors.Is(err, client.ErrNotFound) {
			return null(), nil
		}
		return bulk(old), err
	}}
}

func del(keys []string) job {
	return job{keys: keys, run: func(ctx context.Context, kv *client.ShardKvClient) (reply, error) {
		deleted, err := kv.MultiDelete(ctx, keys)
		return integer(int64(deleted)), err
	}}
}

func incr(args []string) job { return increment(args, 1) }
func decr(args []string) job { return increment(args, -1) }

func incrby(args []string) job {
	delta, ok := keyspace.ParseInteger(args[1])
	if !ok {
		return answer(explain(client.ErrNotInteger))
	}
	return increment(args, delta)
}

func decrby(args []string) job {
	delta, ok := keyspace.ParseInteger(args[1])
	switch {
	case !ok:
		return answer(explain(client.ErrNotInteger))
	case delta == math.MinInt64:
		return answer(failure("decrement would overflow"))
	}
	return increment(args, -delta)
}

func increment(args []string, delta int64) job {
	return job{keys: args[:1], run: func(ctx context.Context, kv *client.ShardKvClient) (reply, error) {
		sum, err := kv.Increment(ctx, args[0], delta)
		return integer(sum), err
	}}
}
