package balancer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
	"shardkv/internal/security/mtls"
)

// A Remote gives an operator's commands about balancing to a controller.
type Remote struct {
	Pool       *rpc.Pool
	Controller protocol.Group
}

// Plan returns what the balancer would do now.
func (r Remote) Plan(ctx context.Context) (lines []string, err error) {
	err = r.retry(ctx, func() error {
		plan, err := protocol.Expect[*protocol.Plan](r.Pool.Call(ctx, r.Controller, &protocol.QueryPlan{}))
		if err == nil {
			lines = plan.Lines
		}
		return err
	})
	return lines, err
}

// Pause stops the balancer, or starts it again.
func (r Remote) Pause(ctx context.Context, paused bool) error {
	command := &protocol.Pause{RequestID: protocol.RequestID{Caller: protocol.NewID(), Seq: 1}, Paused: paused}
	return r.retry(ctx, func() error {
		_, err := r.Pool.Call(ctx, r.Controller, command)
		return err
	})
}

// BalanceByKeys has every server count its keys, and evens them out once.
func (r Remote) BalanceByKeys(ctx context.Context) error {
	return r.retry(ctx, func() error {
		survey, err := protocol.Expect[*protocol.Survey](r.Pool.Call(ctx, r.Controller, &protocol.QuerySurvey{}))
		if err != nil {
			return err
		}
		c := ClusterOf(survey)
		if len(c.Servers) == 0 {
			return protocol.Refuse(protocol.Invalid, "no server is up to balance; start one")
		}
		if len(survey.Status.Pending) > 0 {
			return errors.New("keys cannot be counted while it waits for " + survey.Status.Pending[0])
		}
		// A survey that has crossed the network has no figures of room, but a status has.
		status, err := protocol.Expect[*protocol.Status](r.Pool.Call(ctx, r.Controller, &protocol.QueryStatus{}))
		if err != nil {
			return err
		}
		c.Space = spaceOf(status.Servers)
		if err := r.count(ctx, c, survey.Config.Groups); err != nil {
			return err
		}
		if steps := ByKeys(c); len(steps) > 0 {
			_, err = r.Pool.Call(ctx, r.Controller, rebalance(survey.Status.Number, steps))
		}
		return err
	})
}

const concurrentCounts = 32

func (r Remote) count(ctx context.Context, c *Cluster, groups []protocol.Group) error {
	groups = slices.DeleteFunc(slices.Clone(groups), func(g protocol.Group) bool { return !c.usable(g.Name) })
	counts := make([]*protocol.Load, len(groups))
	counting, ctx := errgroup.WithContext(ctx)
	counting.SetLimit(concurrentCounts)
	for i, group := range groups {
		counting.Go(func() (err error) {
			counts[i], err = protocol.Expect[*protocol.Load](r.Pool.Call(ctx, group, &protocol.QueryKeyStats{}))
			if distrust, ok := errors.AsType[mtls.Distrust](err); ok {
				return fmt.Errorf("cannot connect to %s: %w", group.Name, distrust)
			}
			if err != nil {
				return fmt.Errorf("%s does not answer: %s", group.Name, rpc.Reason(err))
			}
			return nil
		})
	}
	if err := counting.Wait(); err != nil {
		return err
	}
	for i, group := range groups {
		c.Loads[group.Name] = *counts[i]
	}
	return nil
}

// retry repeats attempt until the controller answers, and words any other failure for an operator.
func (r Remote) retry(ctx context.Context, attempt func() error) error {
	isAnswer := func(err error) bool {
		return err == nil || protocol.Refused(err, protocol.Invalid) || protocol.Refused(err, protocol.RolledBack)
	}
	err := rpc.Retry(ctx, func(err error) bool { return isAnswer(err) || rpc.Permanent(err) }, attempt)
	if isAnswer(err) {
		return err
	}
	return fmt.Errorf("gave up on the controller at %s (%s); see status, and try again", strings.Join(r.Controller.Members, ","), rpc.Reason(err))
}
