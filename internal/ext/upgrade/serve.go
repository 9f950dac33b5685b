package upgrade

import (
	"context"
	"fmt"
	"slices"

	"shardkv/internal/ext"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// Extension returns a server's hooks.
func (k *Keeper) Extension() ext.Extension {
	return ext.Extension{Serve: k.Serve, Report: k.keepReadable, Polled: k.followController}
}

// keepReadable takes out of a poll what a controller of an older release could not read.
func (k *Keeper) keepReadable(poll *protocol.Poll) {
	if k.version.Load() == protocol.Version1 {
		poll.Health.FilesDeleted = false
	}
}

func (k *Keeper) followController(ctx context.Context, config *protocol.Assignment) error {
	version := config.ClusterVersion
	config.ClusterVersion = 0 // The server logs the config, and has no use for this.
	return k.raise(ctx, version)
}

// Serve is the rpc.Middleware that answers upgrade, tells callers the version,
// and keeps the members of an older release out.
func (k *Keeper) Serve(next rpc.Handler) rpc.Handler {
	return func(ctx context.Context, request protocol.Message) (protocol.Message, error) {
		switch r := request.(type) {
		case *protocol.QueryUpgrade:
			return k.state(ctx, next)
		case *protocol.Upgrade:
			return k.upgrade(ctx, next, r)
		case *protocol.Register:
			return k.serveServer(ctx, next, r, r.Sender)
		case *protocol.CheckIn:
			return k.serveServer(ctx, next, r, r.Sender)
		case *protocol.Poll:
			return k.serveServer(ctx, next, r, r.Sender)
		case *protocol.Hello, *protocol.FetchSnapshot:
			// Only members send these. Clients of an older release are still welcome.
			if err := k.checkCaller(ctx); err != nil {
				return nil, err
			}
		case *protocol.QueryStatus, *protocol.Query:
			return k.tellVersion(ctx, next, request)
		}
		return next(ctx, request)
	}
}

func (k *Keeper) checkCaller(ctx context.Context) error {
	if version := k.version.Load(); rpc.CallerVersion(ctx) < version {
		return protocol.Refuse(protocol.Invalid, "the cluster is at version %d, and this program is of an older release; restart it with the newer program", version)
	}
	return nil
}

// serveServer answers what a server says to the controller, unless it is too old.
func (k *Keeper) serveServer(ctx context.Context, next rpc.Handler, request protocol.Message, sender protocol.Sender) (protocol.Message, error) {
	if err := k.older.note(sender.Group.Name, rpc.CallerVersion(ctx)); err != nil {
		return nil, err
	}
	tooOld := k.checkCaller(ctx)
	if tooOld == nil {
		return k.tellVersion(ctx, next, request)
	}
	if _, isPoll := request.(*protocol.Poll); isPoll {
		// The server goes on serving what it has. So the controller must know that it
		// is up, or it could be forced out. If it has been, it must hear that.
		if _, err := next(ctx, request); err != nil {
			return nil, err
		}
	}
	return nil, tooOld
}

// tellVersion adds the version to the reply, if the caller can read it there.
func (k *Keeper) tellVersion(ctx context.Context, next rpc.Handler, request protocol.Message) (protocol.Message, error) {
	reply, err := next(ctx, request)
	if status, isStatus := reply.(*protocol.Status); isStatus && err == nil && rpc.CallerVersion(ctx) == protocol.Version1 {
		for i := range status.Servers {
			status.Servers[i].Figures = protocol.Figures{} // An older caller could not read them.
		}
	}
	version := k.version.Load()
	if err != nil || version == protocol.Version1 || rpc.CallerVersion(ctx) == protocol.Version1 {
		return reply, err
	}
	switch r := reply.(type) {
	case *protocol.Assignment:
		r.ClusterVersion = version
	case *protocol.Status:
		r.ClusterVersion = version
	case *protocol.Config:
		r.ClusterVersion = version
	}
	return reply, nil
}

// state lists the processes that a raise would affect.
func (k *Keeper) state(ctx context.Context, next rpc.Handler) (*protocol.UpgradeState, error) {
	if err := k.log.Confirm(ctx); err != nil {
		return nil, err
	}
	state := &protocol.UpgradeState{Addresses: k.log.Health().Addresses()}
	var servers []protocol.Group
	if k.role == controller {
		config, err := protocol.Expect[*protocol.Config](next(ctx, &protocol.Query{}))
		if err != nil {
			return nil, err
		}
		servers = config.Groups
	}
	// Query waits for a controller that is starting, so the version is read after it.
	state.Version = k.version.Load()
	for _, server := range servers {
		if len(server.Members) == 0 && state.Version < protocol.NewestVersion {
			return nil, protocol.Refuse(protocol.Invalid, "%s has never been heard from, so its release is unknown; start it, or remove it with leave", server.Name)
		}
		state.Addresses = append(state.Addresses, server.Members...)
	}
	return state, nil
}

// upgrade raises the version. The controller may be unable to reach a server, so it is the
// client that has asked each process which version it speaks.
func (k *Keeper) upgrade(ctx context.Context, next rpc.Handler, r *protocol.Upgrade) (protocol.Message, error) {
	state, err := k.state(ctx, next)
	if err != nil {
		return nil, err
	}
	if state.Version >= r.Version {
		return &protocol.Done{}, nil
	}
	if k.role == clusterServer {
		return nil, protocol.Refuse(protocol.Invalid, "%s takes its version from its controller; run upgrade in client", k.member.Address)
	}
	checked := slices.Sorted(slices.Values(r.Checked))
	for _, address := range state.Addresses {
		if _, found := slices.BinarySearch(checked, address); !found {
			return nil, protocol.Refuse(protocol.Busy, "%s has joined since the members were checked", address)
		}
	}
	reopen, err := k.older.shutOut()
	if err != nil {
		return nil, err
	}
	defer reopen()
	if err := k.raise(ctx, r.Version); err != nil {
		return nil, err
	}
	k.member.Logger.Info(fmt.Sprintf("the cluster is now at version %d", r.Version), "event", "upgraded")
	return &protocol.Done{}, nil
}
