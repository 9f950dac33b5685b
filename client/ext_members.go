package client

import (
	"context"
	"slices"

	"shardkv/internal/ext/members"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// RemoveMember takes the member at address out of a server's group, or out of the
// group "controller". That member's process then exits. It is refused if the other
// members would have no majority.
func (c *ShardKvClient) RemoveMember(ctx context.Context, group, address string) error {
	address, err := rpc.ParseAddress(address)
	if err != nil {
		return protocol.Refuse(protocol.Invalid, "%v", err)
	}
	ctx, cancel := c.withRetryLimit(ctx)
	defer cancel()
	member := protocol.Member{Address: address}
	err = retry(ctx, group, isInvalid, func() error {
		info, err := protocol.Expect[*protocol.MemberInfo](c.callGroup(ctx, group, &protocol.RemoveMember{Member: member}))
		if err == nil {
			member.ID = info.ID
		}
		return err
	})
	if err != nil {
		return err
	}
	err = retry(ctx, group, isInvalid, func() error {
		_, err := c.callGroup(ctx, group, &protocol.RemoveMember{Member: member})
		return err
	})
	if err == nil || isInvalid(err) {
		return err
	}
	return explain(err, true)
}

// callGroup calls the leader of the named group, at its latest addresses.
func (c *ShardKvClient) callGroup(ctx context.Context, name string, request protocol.Message) (protocol.Message, error) {
	if name == controllerGroup {
		return c.askController(ctx, request)
	}
	if err := c.refreshes.Await(ctx); err != nil {
		return nil, err
	}
	groups := c.routes.Load().config.Groups
	names := convert(groups, func(g protocol.Group) string { return g.Name })
	i := slices.Index(names, c.pool.FindAddress(ctx, name, names))
	if i < 0 {
		return nil, protocol.Refuse(protocol.Invalid, `no group is called %.80q; give "controller", or a name from the first column of status`, name)
	}
	return c.pool.Call(ctx, groups[i], request)
}

// followController keeps the client's list of the controller's members up to date until ctx ends.
func (c *ShardKvClient) followController(ctx context.Context) {
	controller := members.NewController(c.controller.Members)
	c.extras.controller = controller
	c.askController = func(ctx context.Context, request protocol.Message) (protocol.Message, error) {
		return controller.Call(ctx, c.pool, request)
	}
	c.running.Go(func() { controller.Follow(ctx, c.pool) })
}

// ControllerAddresses returns the addresses at which the client calls the controller
// now. They change when its members do. Under a ring file there are none.
func (c *ShardKvClient) ControllerAddresses() []string {
	return slices.Clone(c.controllerNow().Members)
}

// controllerNow returns the controller's members as last heard. Under a ring file there are none.
func (c *ShardKvClient) controllerNow() protocol.Group {
	if c.extras.controller == nil {
		return protocol.Group{}
	}
	return c.extras.controller.Group()
}
