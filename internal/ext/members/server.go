package members

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"shardkv/internal/ext"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

const callTimeout = 5 * time.Second

// Extension returns a server's hooks. The leader follows the controller's members, and
// logs each list. So its followers know the list too, and so does a restart. pool returns
// the server's own, once that serves.
//
// It makes the calls to the controller itself, so it must be the last extension.
func Extension(host ext.Host, c *Controller, pool func() *rpc.Pool) ext.Extension {
	var logged atomic.Pointer[[]string]
	logged.Store(new([]string))
	keep := func(addresses []string) {
		logged.Store(&addresses)
		if addresses != nil {
			c.learn(addresses)
		}
	}
	watch := func(ctx context.Context, seen []string) (*protocol.MemberList, error) {
		list, err := protocol.Expect[*protocol.MemberList](c.Call(ctx, pool(), &protocol.WatchMembers{Seen: seen}))
		var ours uint64
		host.View(func(s ext.State) { ours = s.Config().Version.Cluster })
		if err == nil && list.Cluster != ours {
			return nil, errors.New("the list is another cluster's")
		}
		return list, err
	}
	return ext.Extension{
		Call: func(rpc.Handler) rpc.Handler {
			return func(ctx context.Context, request protocol.Message) (protocol.Message, error) {
				ctx, cancel := context.WithTimeout(ctx, callTimeout)
				defer cancel()
				return c.Call(ctx, pool(), request)
			}
		},
		Lead: func(ctx context.Context) {
			if len(c.given) == 0 {
				return
			}
			c.follow(ctx, pool(), watch, func(list *protocol.MemberList) (err error) {
				if !slices.Equal(list.Addresses, *logged.Load()) {
					_, err = host.Log().Propose(ctx, list) // This is refused until the cluster is upgraded.
				}
				return err
			})
		},
		Apply: func(next ext.Applier) ext.Applier {
			return func(tx ext.Tx, command protocol.Message) (protocol.Message, error) {
				if list, isList := command.(*protocol.MemberList); isList {
					keep(list.Addresses)
					return &protocol.Done{}, nil
				}
				return next(tx, command)
			}
		},
		Save: func(state *protocol.ServerState) { state.ControllerMembers = *logged.Load() },
		Restore: func(_ ext.State, state *protocol.ServerState) error {
			keep(state.ControllerMembers)
			return nil
		},
	}
}
