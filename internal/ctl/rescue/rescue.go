// Package rescue copies the keys of servers that have lost their controller
// into a new cluster. It only reads from them, so it is safe to run again.
package rescue

import (
	"cmp"
	"context"
	"fmt"
	"maps"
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
func Copy(ctx context.Context, network net.Network, stranded [][]string, cluster *client.ShardKvClient) (int, error) {
	r := rescuer{pool: rpc.NewPool(network), cluster: cluster, committed: map[lockID]committedWrite{}}
	defer r.pool.Close()
	var claims []claim
	for i, members := range stranded {
		page, err := r.read(ctx, members, "")
		if err != nil {
			return 0, err
		}
		for _, c := range page.Copies {
			claims = append(claims, claim{c, i})
		}
	}
	// A span caught in a move may be on several servers. The newest is set last.
	slices.SortStableFunc(claims, func(a, b claim) int { return cmp.Compare(a.AsOf, b.AsOf) })
	for _, c := range claims {
		r.newest.Set(c.Span, c.server)
	}

	// A locked key may be owed a write by a record on any server. So it is copied
	// in a second pass, when every record has been seen.
	locked := make([]map[string]bool, len(stranded))
	for i, members := range stranded {
		locked[i] = map[string]bool{}
		err := r.copyServer(ctx, i, members, func(key string, state keyState) bool {
			if state.lock != 0 {
				locked[i][key] = true
			}
			return state.lock == 0
		})
		if err != nil {
			return r.copied, err
		}
	}
	for i, members := range stranded {
		if len(locked[i]) == 0 {
			continue
		}
		if err := r.copyServer(ctx, i, members, func(key string, _ keyState) bool { return locked[i][key] }); err != nil {
			return r.copied, err
		}
	}
	return r.copied, nil
}

type claim struct {
	protocol.Copy
	server int
}

type rescuer struct {
	pool      *rpc.Pool
	cluster   *client.ShardKvClient
	newest    keyspace.Map[int] // the server to take each span from
	committed map[lockID]committedWrite
	copied    int
}

// copyServer copies those of a server's keys that are wanted.
func (r *rescuer) copyServer(ctx context.Context, server int, members []string, wanted func(string, keyState) bool) error {
	for from := ""; ; {
		page, err := r.read(ctx, members, from)
		if err != nil {
			return err
		}
		if err := r.noteRecords(page); err != nil {
			return fmt.Errorf("%s has a transaction's record that cannot be read: %w", members[0], err)
		}
		states := statesIn(page)
		var puts bulk.Puts
		for _, placed := range slices.Sorted(maps.Keys(states)) {
			key := page.Placement.Key(placed)
			if newest, _ := r.newest.At(placed); newest != server || !wanted(key, states[placed]) {
				continue
			}
			if state := r.finish(key, states[placed]); state.exists {
				puts.Add(key, state.value, state.deadline)
			}
		}
		if err := puts.Write(ctx, r.cluster); err != nil {
			return err
		}
		r.copied += puts.Len()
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
