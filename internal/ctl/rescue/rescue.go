// Package rescue copies the keys of servers that have lost their controller
// into a new cluster. It only reads from them, so it is safe to run again.
package rescue

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"shardkv/client"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
	"shardkv/net"
)

const pageTimeout = 10 * time.Second

// Copy puts every key of the stranded servers into cluster, and returns how
// many it has put. Each server is the list of its members' addresses.
func Copy(ctx context.Context, network net.Network, stranded [][]string, cluster *client.ShardKvClient) (int, error) {
	r := rescuer{pool: rpc.NewPool(network), cluster: cluster}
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
	for i, members := range stranded {
		if err := r.copyServer(ctx, i, members); err != nil {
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
	pool    *rpc.Pool
	cluster *client.ShardKvClient
	newest  keyspace.Map[int] // the server to take each span from
	copied  int
}

func (r *rescuer) copyServer(ctx context.Context, server int, members []string) error {
	for from := ""; ; {
		page, err := r.read(ctx, members, from)
		if err != nil {
			return err
		}
		var keys, values []string
		for _, item := range page.Rows {
			if newest, _ := r.newest.At(item.Key); newest == server {
				keys, values = append(keys, page.Placement.Key(item.Key)), append(values, item.Value)
			}
		}
		if err := r.cluster.MultiPut(ctx, keys, values); err != nil {
			return err
		}
		r.copied += len(keys)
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
