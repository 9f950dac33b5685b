package resp

import (
	"context"
	"strconv"
	"strings"

	"shardkv/client"
	"shardkv/common"
	"shardkv/internal/keyspace"
)

const defaultScanKeys = 10

// A scan is one SCAN command.
type scan struct {
	cursors   *cursorTable
	cursor    uint64
	pattern   string
	count     int
	otherType bool // it asks for a type that no key has
}

// scan is about every key, so it runs alone.
func (t *cursorTable) scan(args []string) job {
	number, err := strconv.ParseUint(args[0], 10, 64)
	if err != nil {
		return answer(failure("invalid cursor"))
	}
	s := scan{cursors: t, cursor: number, pattern: "*", count: defaultScanKeys}
	for args = args[1:]; len(args) > 0; args = args[2:] {
		if len(args) < 2 {
			return answer(failure("syntax error"))
		}
		if r := s.setOption(args[0], args[1]); r.kind == errorKind {
			return answer(r)
		}
	}
	return job{places: window, run: s.run}
}

func (s *scan) setOption(name, value string) reply {
	switch {
	case strings.EqualFold(name, "match"):
		if s.pattern = value; len(value) > maxPatternBytes {
			return failure("a pattern is over %d bytes; use a shorter one", maxPatternBytes)
		}
	case strings.EqualFold(name, "type"):
		s.otherType = !strings.EqualFold(value, "string")
	case strings.EqualFold(name, "count"):
		count, ok := keyspace.ParseInteger(value)
		if !ok {
			return explain(client.ErrNotInteger)
		}
		if s.count = int(min(count, maxScanKeys)); count < 1 {
			return failure("syntax error")
		}
	default:
		return failure("syntax error")
	}
	return okay()
}

func (s scan) run(ctx context.Context, kv *client.ShardKvClient) (reply, error) {
	place, known := s.cursors.find(s.cursor)
	if !known {
		return failure("invalid cursor: this router did not give it out, or has forgotten it; start again from 0"), nil
	}
	pattern, prefix := compileGlob(s.pattern)
	if s.otherType || len(prefix) > common.MaxKeyBytes {
		return array(bulk("0"), array()), nil
	}
	page, err := kv.ScanPage(ctx, client.PageRequest{Range: client.Range{Prefix: prefix}, Cursor: place, Limit: s.count, KeysOnly: true})
	if err != nil {
		return reply{}, err
	}
	var keys []reply
	for _, entry := range page.Entries {
		if pattern.matches(entry.Key) {
			keys = append(keys, bulk(entry.Key))
		}
	}
	next := s.cursors.add(page.Next, s.cursor)
	return array(bulk(strconv.FormatUint(next, 10)), array(keys...)), nil
}
