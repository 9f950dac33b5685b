package client

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"golang.org/x/sync/errgroup"

	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// Upgrade raises the cluster to the newest version that this package knows, and
// returns the cluster's version. It is harmless if the cluster is there already.
//
// It changes nothing while any process of the cluster runs an older release or
// does not answer. Once it has succeeded, the older release can no longer run a
// server or a controller of this cluster. Its clients and routers still work.
func (c *ShardKvClient) Upgrade(ctx context.Context) (version int, err error) {
	ctx, cancel := c.withDefaultTimeout(ctx)
	defer cancel()
	if len(c.controller.Members) == 0 {
		return upgrade(ctx, c.pool, c.routes.Load().config.Groups) // In a ring file, each shard keeps its own version.
	}
	controller := protocol.Group{Name: c.controllerName(), Members: c.controllerNow().Members}
	if version, err = upgrade(ctx, c.pool, []protocol.Group{controller}); err != nil {
		return 0, err
	}
	c.awaitServersAt(ctx, uint64(version))
	return version, nil
}

// Upgrade is ShardKvClient.Upgrade for a server, or a group, that stands alone.
func (c *SimpleClient) Upgrade(ctx context.Context) (version int, err error) {
	ctx, cancel := c.withDefaultTimeout(ctx)
	defer cancel()
	return upgrade(ctx, c.pool, []protocol.Group{c.server})
}

// upgrade raises each of the groups that keep a version, and returns the lowest.
// It checks them all before it raises one.
func upgrade(ctx context.Context, pool *rpc.Pool, keepers []protocol.Group) (int, error) {
	lowest := uint64(math.MaxUint64)
	requests := make([]*protocol.Upgrade, len(keepers))
	for i, keeper := range keepers {
		state, err := queryUpgrade(ctx, pool, keeper)
		if err != nil {
			return 0, err
		}
		lowest = min(lowest, max(state.Version, protocol.NewestVersion))
		if state.Version >= protocol.NewestVersion {
			continue
		}
		if err := checkVersions(ctx, pool, state.Addresses); err != nil {
			return 0, err
		}
		requests[i] = &protocol.Upgrade{Version: protocol.NewestVersion, Checked: state.Addresses}
	}

	mayHaveApplied := false
	for i, request := range requests {
		if request == nil {
			continue
		}
		err := retry(ctx, keepers[i].Name, isInvalid, func() error {
			_, err := pool.Call(ctx, keepers[i], request)
			if err == nil || rpc.MayHaveApplied(err) {
				mayHaveApplied = true
			}
			return err
		})
		if err != nil {
			return 0, explain(err, mayHaveApplied)
		}
	}
	return int(lowest), nil
}

func queryUpgrade(ctx context.Context, pool *rpc.Pool, group protocol.Group) (state *protocol.UpgradeState, err error) {
	err = retry(ctx, group.Name, isInvalid, func() error {
		state, err = protocol.Expect[*protocol.UpgradeState](pool.Call(ctx, group, &protocol.QueryUpgrade{}))
		return err
	})
	return state, err
}

const (
	// checkTimeout is how long a process may take to say which version it speaks.
	checkTimeout = 2 * time.Second
	// concurrentChecks is how many processes are asked at once.
	concurrentChecks = 64
)

// checkVersions refuses unless the process at each address speaks the newest version.
func checkVersions(ctx context.Context, pool *rpc.Pool, addresses []string) error {
	checks, ctx := errgroup.WithContext(ctx)
	checks.SetLimit(concurrentChecks)
	for _, address := range addresses {
		checks.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, checkTimeout)
			defer cancel()
			var peer rpc.Peer
			err := retry(ctx, address, isInvalid, func() (err error) {
				peer, err = pool.Peer(ctx, address)
				return err
			})
			if err != nil {
				return fmt.Errorf("upgrade needs every member to answer: %w", err)
			}
			if peer.Version < protocol.NewestVersion {
				return rpc.OlderRelease(address)
			}
			return nil
		})
	}
	return checks.Wait()
}

// awaitServersAt gives the servers a moment to hear the version from the
// controller, so that it is in force when Upgrade returns. A server that is down
// hears it later.
func (c *ShardKvClient) awaitServersAt(ctx context.Context, version uint64) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	c.learnNewer(ctx, c.routes.Load())
	errBehind := errors.New("it has yet to poll")
	var waiting errgroup.Group
	waiting.SetLimit(concurrentChecks)
	for _, server := range c.routes.Load().config.Groups {
		waiting.Go(func() error {
			return rpc.Retry(ctx, rpc.Permanent, func() error {
				state, err := queryUpgrade(ctx, c.pool, server)
				if err == nil && state.Version < version {
					return errBehind
				}
				return err
			})
		})
	}
	_ = waiting.Wait()
}
