// Package rescue copies keys that their cluster can no longer reach: those of
// servers that have lost their controller, and those in the directory of a group
// that has lost its majority. It only reads from them, so it is safe to run again.
package rescue

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"shardkv/client"
	"shardkv/internal/ctl/bulk"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
	"shardkv/net"
)

const pageTimeout = 10 * time.Second

// Copy puts every key of the stranded servers into cluster, and returns how
// many it has put. Each server is the list of its members' addresses.
func Copy(ctx context.Context, network net.Network, stranded [][]string, cluster *client.ShardKvClient) (copied int, err error) {
	r := rescuer{pool: rpc.NewPool(network)}
	defer r.pool.Close()
	for _, members := range stranded {
		r.sources = append(r.sources, source{members: members})
	}
	err = r.run(ctx, func(keys []bulk.Settled) error {
		var puts bulk.Puts
		for _, key := range keys {
			if key.Exists {
				puts.Add(key.Key, key.Value, key.Deadline)
			}
		}
		if err := puts.Write(ctx, cluster); err != nil {
			return err
		}
		copied += puts.Len()
		return nil
	})
	return copied, err
}

// A source is a server to copy from.
type source struct {
	members []string
	// These two are only for a directory, which may be far out of date.
	config   uint64       // the number of the last config that it applied
	unwanted keyspace.Set // the spans that its cluster has not lost with it
}

type rescuer struct {
	pool    *rpc.Pool
	sources []source
	newest  keyspace.Map[int] // the source to take each span from
	commits bulk.Commits
}

// run gives each key to write once, a page at a time.
func (r *rescuer) run(ctx context.Context, write func([]bulk.Settled) error) error {
	if err := r.chooseNewest(ctx); err != nil {
		return err
	}
	// A locked key may be owed a write by a record on any server. So it is copied
	// in a second pass, when every record has been seen.
	locked := make([]map[string]bool, len(r.sources))
	for i := range r.sources {
		locked[i] = map[string]bool{}
		err := r.copySource(ctx, i, write, func(key bulk.Settled) bool {
			if key.Lock != 0 {
				locked[i][key.Key] = true
			}
			return key.Lock == 0
		})
		if err != nil {
			return err
		}
	}
	for i := range r.sources {
		if len(locked[i]) == 0 {
			continue
		}
		if err := r.copySource(ctx, i, write, func(key bulk.Settled) bool { return locked[i][key.Key] }); err != nil {
			return err
		}
	}
	return nil
}

// chooseNewest decides between the copies of a span that was caught in a move.
func (r *rescuer) chooseNewest(ctx context.Context) error {
	type claim struct {
		protocol.Copy
		source int
	}
	var claims []claim
	for i, s := range r.sources {
		page, err := r.read(ctx, s.members, "")
		if err != nil {
			return err
		}
		for _, c := range page.Copies {
			for _, wanted := range s.unwanted.Gaps(c.Span) {
				claims = append(claims, claim{protocol.Copy{Span: wanted, AsOf: c.AsOf}, i})
			}
		}
	}
	// The newest is set last.
	slices.SortStableFunc(claims, func(a, b claim) int {
		return cmp.Or(cmp.Compare(r.sources[a.source].config, r.sources[b.source].config), cmp.Compare(a.AsOf, b.AsOf))
	})
	for _, c := range claims {
		r.newest.Set(c.Span, c.source)
	}
	return nil
}

// copySource copies those of a source's keys that are wanted.
func (r *rescuer) copySource(ctx context.Context, source int, write func([]bulk.Settled) error, wanted func(bulk.Settled) bool) error {
	members := r.sources[source].members
	for from := ""; ; {
		page, err := r.read(ctx, members, from)
		if err != nil {
			return err
		}
		if err := r.commits.Note(page); err != nil {
			return fmt.Errorf("%s has a transaction's record that cannot be read: %w", members[0], err)
		}
		keys := slices.DeleteFunc(r.commits.Settle(page), func(key bulk.Settled) bool {
			newest, found := r.newest.At(page.Placement.Place(key.Key))
			return !found || newest != source || !wanted(key)
		})
		if err := write(keys); err != nil {
			return err
		}
		from = page.Next
		if from == "" {
			return nil
		}
	}
}

func (r *rescuer) read(ctx context.Context, members []string, from string) (*protocol.Page, error) {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	page, err := protocol.Expect[*protocol.Page](r.pool.Call(ctx, protocol.Group{Name: members[0], Members: members}, &protocol.Dump{From: from}))
	if err != nil {
		return nil, fmt.Errorf("cannot read the keys of %s (%s); check its address, and run this again", members[0], rpc.Reason(err))
	}
	return page, nil
}
