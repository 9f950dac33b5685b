package txn

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"shardkv/internal/ext"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
	"shardkv/net"
)

// This file is how a server reaches the holders of other keys.

// A Cluster returns the whole config, or nil if that is still the one with the given version.
type Cluster func(ctx context.Context, have protocol.Version) (*protocol.Config, error)

// ByController is the Cluster of a server that has a controller.
func ByController(host ext.Host) Cluster {
	return func(ctx context.Context, have protocol.Version) (*protocol.Config, error) {
		reply, err := host.CallController(ctx, &protocol.Query{Have: have})
		config, _ := reply.(*protocol.Config)
		var ours uint64
		host.View(func(s ext.State) { ours = s.Config().Version.Cluster })
		if config != nil && config.Version.Cluster != ours {
			// Its servers would say that they have no record, and our locks would be dropped.
			return nil, errors.New("the controller serves another cluster")
		}
		return config, err
	}
}

// Fixed is the Cluster of a ring file.
func Fixed(config *protocol.Config) Cluster {
	return func(context.Context, protocol.Version) (*protocol.Config, error) { return config, nil }
}

type peers struct {
	cluster Cluster
	pool    *rpc.Pool
	config  atomic.Pointer[protocol.Config]
}

func newPeers(cluster Cluster, network net.Network) *peers {
	p := &peers{cluster: cluster, pool: rpc.NewPool(network)}
	p.config.Store(&protocol.Config{})
	return p
}

// byConfig calls send with the config that it has, and after a failure, with a newer one.
// Each step has its own timeout. Otherwise a server that has gone silent could use up
// all the time, and we would not hear that its keys are now elsewhere.
func (p *peers) byConfig(ctx context.Context, timeout time.Duration, send func(context.Context, *protocol.Config) error) error {
	sendBy := func(config *protocol.Config) error {
		sending, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		return send(sending, config)
	}
	known := p.config.Load()
	err := sendBy(known)
	if err == nil {
		return nil
	}
	asking, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	newer, _ := p.cluster(asking, known.Version)
	if newer == nil || newer == known {
		return err
	}
	p.pool.Tie(rpc.Tie{Cluster: newer.Version.Cluster, Upgraded: true})
	p.config.Store(newer)
	return sendBy(newer)
}

var errNoServer = errors.New("no server has the key")

func (p *peers) ask(ctx context.Context, txn protocol.Txn, wound bool) (state protocol.TxnState, err error) {
	err = p.byConfig(ctx, askTimeout, func(ctx context.Context, config *protocol.Config) error {
		home, found := config.ServerOf(txn.Home)
		if !found {
			return errNoServer
		}
		var request protocol.Message = &protocol.QueryTxn{Config: config.Version.Number, Txn: txn}
		if wound {
			request = &protocol.EndTxn{Config: config.Version.Number, Txn: txn}
		}
		status, err := protocol.Expect[*protocol.TxnStatus](p.pool.Call(ctx, *home, request))
		if err == nil {
			state = status.State
		}
		return err
	})
	return state, err
}

// finish returns nil once every key's holder has answered.
func (p *peers) finish(ctx context.Context, writes *protocol.FinishTxn) error {
	return p.byConfig(ctx, finishTimeout, func(ctx context.Context, config *protocol.Config) error {
		parts := map[*protocol.Group][]protocol.TxnKey{}
		for _, k := range writes.Keys {
			holder, found := config.ServerOf(k.Key)
			if !found {
				return errNoServer
			}
			parts[holder] = append(parts[holder], k)
		}
		var sending errgroup.Group
		for holder, keys := range parts {
			sending.Go(func() error {
				_, err := p.pool.Call(ctx, *holder, &protocol.FinishTxn{Config: config.Version.Number, Tag: writes.Tag, At: writes.At, Keys: keys})
				return err
			})
		}
		return sending.Wait()
	})
}
