package resp

import (
	"context"
	"math/rand/v2"

	"shardkv/client"
	"shardkv/common"
	"shardkv/internal/ext/edit"
	"shardkv/internal/gateway/reply"
)

// The commands in this file are about every key, so each runs alone on its connection.
// None is atomic: a key that is written meanwhile may or may not be seen.

func dbSize(*session, []string) job {
	return job{slots: window, run: func(ctx context.Context, kv *client.ShardKvClient) (reply.Value, error) {
		count, err := kv.Count(ctx)
		return reply.Integer(int64(count)), err
	}}
}

// eachPage visits all the keys with a prefix. Each page has its own time limit.
func (s *Server) eachPage(prefix string, visit func(ctx context.Context, keys []string) error) error {
	request := client.PageRequest{Range: client.Range{Prefix: prefix}, Limit: maxScanKeys, KeysOnly: true}
	for {
		ctx := s.timeouts.next()
		page, err := s.kv.ScanPage(ctx, request)
		if err == nil {
			err = visit(ctx, keysOf(page))
		}
		if err != nil || page.Next == "" {
			return err
		}
		request.Cursor = page.Next
	}
}

func keysOf(page client.Page) []string {
	keys := make([]string, len(page.Entries))
	for i, entry := range page.Entries {
		keys[i] = entry.Key
	}
	return keys
}

func (s *session) listKeys(words []string) job {
	if len(words[1]) > maxPatternBytes {
		return answer(patternTooLong())
	}
	pattern, prefix := compileGlob(words[1])
	if len(prefix) > common.MaxKeyBytes {
		return answer(reply.Array())
	}
	return job{slots: window, run: func(context.Context, *client.ShardKvClient) (reply.Value, error) {
		var matches []reply.Value
		size := 0
		defer func() { s.held.give(size) }()
		err := s.eachPage(prefix, func(_ context.Context, keys []string) error {
			more := 0
			for _, key := range keys {
				if pattern.matches(key) {
					matches = append(matches, reply.Bulk(key))
					more += len(key) + wordOverhead
				}
			}
			if size+more > maxKeysReplyBytes {
				return refusal("too many keys match; use SCAN with MATCH, or redis-cli --scan --pattern")
			}
			err := s.held.take(more)
			if err == nil {
				size += more
			}
			return err
		})
		return reply.Array(matches...), err
	}}
}

// randomKey picks from one page of keys, and takes the next page the next time. So it
// reads little, and every key has its chance.
func (s *session) randomKey([]string) job {
	return job{slots: window, run: func(ctx context.Context, kv *client.ShardKvClient) (reply.Value, error) {
		cursor := *s.nextRandomPage.Load()
		for sawStart := false; ; {
			sawStart = sawStart || cursor == ""
			page, err := kv.ScanPage(ctx, client.PageRequest{Cursor: cursor, Limit: randomPageKeys, KeysOnly: true})
			if err != nil {
				return reply.Value{}, err
			}
			s.nextRandomPage.Store(&page.Next)
			if len(page.Entries) > 0 {
				return reply.Bulk(page.Entries[rand.IntN(len(page.Entries))].Key), nil
			}
			if cursor = page.Next; cursor == "" && sawStart {
				return reply.Null(), nil
			}
		}
	}}
}

func isFlushMode(args []string) bool {
	return len(args) == 0 || (len(args) == 1 && isOneOf(args[0], "sync", "async"))
}

// flush is FLUSHDB and FLUSHALL. It answers when the keys have gone, with ASYNC too.
func (s *session) flush(words []string) job {
	switch {
	case !isFlushMode(words[1:]):
		return answer(edit.SyntaxError())
	case !s.allowFlush:
		return answer(reply.Failure("flushing would delete every key of the cluster; to allow it, run the router program with --allow-flush"))
	}
	return job{slots: window, run: func(_ context.Context, kv *client.ShardKvClient) (reply.Value, error) {
		hasBegun := false
		err := s.eachPage("", func(ctx context.Context, keys []string) error {
			hasBegun = true
			_, err := kv.MultiDelete(ctx, keys)
			return err
		})
		if err != nil && hasBegun {
			return reply.Failure("outcome unknown: some keys may have been deleted: %v", err), nil
		}
		return reply.OK(), err
	}}
}
