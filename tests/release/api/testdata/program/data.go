package main

import (
	"context"
	"io"
	"iter"
	"math"
	"strings"

	"shardkv/client"
	"shardkv/common"
)

// store is what both clients can do. In the release they get these methods from
// an embedded type.
type store interface {
	io.Closer
	Get(ctx context.Context, key string) (string, error)
	Put(ctx context.Context, key, value string) error
	Append(ctx context.Context, key, value string) error
	AppendSize(ctx context.Context, key, value string) (int, error)
	Delete(ctx context.Context, key string) (string, error)
	Increment(ctx context.Context, key string, delta int64) (int64, error)
	MultiGet(ctx context.Context, keys []string) ([]string, error)
	MultiPut(ctx context.Context, keys, values []string) error
	MultiDelete(ctx context.Context, keys []string) (int, error)
	GetItems(ctx context.Context, keys []string) ([]client.Item, error)
	StatItems(ctx context.Context, keys []string) ([]client.Item, error)
	PutIf(ctx context.Context, key, value string, condition client.Condition) (client.Tag, bool, error)
	DeleteIf(ctx context.Context, key string, condition client.Condition) error
	Swap(ctx context.Context, key, value string, condition client.Condition) (client.Item, error)
	Scan(ctx context.Context, r client.Range) iter.Seq2[client.Entry, error]
	ScanPage(ctx context.Context, r client.PageRequest) (client.Page, error)
}

// Promoted methods also work as method expressions.
var (
	_ func(*client.ShardKvClient, context.Context, string) (string, error) = (*client.ShardKvClient).Get
	_ func(*client.SimpleClient, context.Context, string, string) error    = (*client.SimpleClient).Put
)

// useData needs an empty store, and leaves it empty.
func useData(ctx context.Context, kv store) {
	heading("plain calls")
	show(kv.Put(ctx, "apple", "red"), kv.Append(ctx, "apple", "dish"))
	show(kv.AppendSize(ctx, "Apple", "big"))
	show(kv.Get(ctx, "apple"))
	show(kv.Get(ctx, "missing"))
	show(kv.Put(ctx, "", "no key"))
	show(kv.Put(ctx, strings.Repeat("k", common.MaxKeyBytes+1), "long key"))
	show(kv.Increment(ctx, "count", -5))
	show(kv.Increment(ctx, "count", math.MinInt64))
	show(kv.Increment(ctx, "apple", 1))
	show(kv.Delete(ctx, "count"))
	show(kv.Delete(ctx, "count"))
	show(kv.MultiPut(ctx, []string{"pear", "zebra", "pear"}, []string{"first", "striped", "last"}))
	show(kv.MultiPut(ctx, []string{"pear"}, nil))
	show(kv.MultiGet(ctx, []string{"zebra", "apple", "pear"}))
	show(kv.MultiGet(ctx, []string{"zebra", "missing"}))

	useConditions(ctx, kv)
	useScans(ctx, kv)
	show(kv.MultiDelete(ctx, []string{"apple", "Apple", "pear", "zebra", "missing"}))
}

func useConditions(ctx context.Context, kv store) {
	heading("conditions")
	tag, replaced, err := kv.PutIf(ctx, "lock", "mine", client.Condition{Absent: true})
	show(uint64(tag) != 0, replaced, err)
	show(kv.PutIf(ctx, "lock", "yours", client.Condition{NoneMatch: []client.Tag{tag}}))
	items := must(kv.GetItems(ctx, []string{"lock", "missing"}))
	show(items[0] == client.Item{Found: true, Value: "mine", Size: 4, Tag: tag}, items[1] == client.Item{})
	show(must(kv.StatItems(ctx, []string{"lock"}))[0] == client.Item{Found: true, Size: 4, Tag: tag})
	old, err := kv.Swap(ctx, "lock", "ours", client.Condition{Match: []client.Tag{tag}})
	show(old.Found, old.Value, old.Size, old.Tag == tag, err)
	old, err = kv.Swap(ctx, "lock", "theirs", client.Condition{Match: []client.Tag{tag}})
	show(old.Value, err)
	show(kv.DeleteIf(ctx, "lock", client.Condition{Exists: true}))
	show(kv.DeleteIf(ctx, "lock", client.Condition{Exists: true}))
	show(kv.DeleteIf(ctx, "lock", client.Condition{}))
}

func useScans(ctx context.Context, kv store) {
	heading("scans")
	for _, r := range []client.Range{{}, {Prefix: "a"}, {From: "B", To: "z"}} {
		for entry, err := range kv.Scan(ctx, r) {
			show(r == client.Range{}, entry.Key, entry.Value, entry == client.Entry{"pear", "last"}, err)
		}
	}
	request := client.PageRequest{Range: client.Range{From: "a"}, Cursor: client.Cursor(""), Limit: 3, KeysOnly: true}
	request.Prefix = "" // The fields of Range are promoted.
	for {
		var page client.Page = must(kv.ScanPage(ctx, request))
		show(page.Entries, string(page.Next))
		if page.Next == "" {
			return
		}
		request.Cursor = page.Next
	}
}
