package backup

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"shardkv/internal/ext/cut"
	"shardkv/internal/ext/ring"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// This file gets a consistent cut from the servers.

const (
	// timeout bounds the search for a cut, and the wait for one page.
	timeout = 30 * time.Second
	// attemptTimeout bounds one attempt at a cut. The servers end their pauses far sooner.
	attemptTimeout = 5 * time.Second
	dropTimeout    = time.Second
	// firstPause is short, so that one server with a stalled disk holds up no other for
	// long. Each failed attempt doubles it, which a slow network needs.
	firstPause = 75 * time.Millisecond
	// restAfterPause lets the callers catch up before the next attempt pauses them again.
	restAfterPause = 250 * time.Millisecond
)

type coordinator struct {
	pool       *rpc.Pool
	controller protocol.Group   // has no members under a ring file
	config     *protocol.Config // the latest
}

// A part is one server's share of a cut.
type part struct {
	server  protocol.Group
	taken   *protocol.CutTaken // nil until the server has answered
	counted []keyspace.Span    // what it held at the instant of the cut
}

func newCoordinator(source Source) (c *coordinator, err error) {
	c = &coordinator{config: &protocol.Config{}}
	if source.Ring == "" {
		c.controller.Members, err = rpc.ParseAddresses(source.Controller)
	} else {
		var file *ring.File
		if file, err = ring.Load(source.Ring); err == nil {
			c.config = file.Config()
		}
	}
	if err != nil {
		return nil, err
	}
	c.pool = rpc.NewPool(source.Network)
	return c, nil
}

// cut tries until every server has confirmed one cut.
func (c *coordinator) cut(ctx context.Context) (parts []*part, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	pause := firstPause
	err = rpc.Retry(ctx, rpc.Permanent, func() error {
		attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
		defer cancel()
		if parts, err = c.prepare(attempt); err != nil {
			return err
		}
		if err = c.takeAndConfirm(attempt, parts, pause); err != nil {
			pause = min(2*pause, cut.LongestPause)
			c.drop(ctx, parts)
			_ = rpc.Sleep(ctx, restAfterPause) // Retry notices if ctx has ended.
		}
		return err
	})
	if err != nil && !rpc.Permanent(err) {
		err = fmt.Errorf("a backup needs the controller and every server that holds keys, all at once (%w); once status shows them up, run it again", err)
	}
	return parts, err
}

// prepare makes sure that every holder answers, so that nobody is paused while
// another is dialed, or holds an election, or is down.
func (c *coordinator) prepare(ctx context.Context) (parts []*part, err error) {
	if err := c.refresh(ctx); err != nil {
		return nil, err
	}
	c.pool.Tie(rpc.Tie{Cluster: c.config.Version.Cluster, Upgraded: c.config.ClusterVersion > protocol.Version1})
	held := holdings(c.config)
	for _, server := range c.config.Groups {
		if len(held[server.Name]) > 0 {
			parts = append(parts, &part{server: server})
		}
	}
	return parts, atOnce(parts, func(p *part) error {
		_, err := c.pool.Call(ctx, p.server, &protocol.Cut{Step: protocol.PrepareCut, Config: c.config.Version.Number})
		return err
	})
}

// takeAndConfirm is the time for which callers wait.
func (c *coordinator) takeAndConfirm(ctx context.Context, parts []*part, pause time.Duration) error {
	err := atOnce(parts, func(p *part) (err error) {
		request := &protocol.Cut{Step: protocol.TakeCut, Config: c.config.Version.Number, PauseMillis: uint64(pause.Milliseconds())}
		p.taken, err = protocol.Expect[*protocol.CutTaken](c.pool.Call(ctx, p.server, request))
		return err
	})
	if err != nil {
		return err
	}
	// A paused server stages and applies nothing, but the controller may still commit
	// a move whose last chunk has arrived. So only it can say whose rows count.
	if err := c.refresh(ctx); err != nil {
		return err
	}
	if err := atOnce(parts, func(p *part) error { return c.step(ctx, p, protocol.ConfirmCut) }); err != nil {
		return err
	}
	return assign(parts, holdings(c.config))
}

// assign gives each part the spans that its server held. It fails unless the
// snapshots have them all.
func assign(parts []*part, held map[string][]keyspace.Span) error {
	for _, p := range parts {
		p.counted = held[p.server.Name]
		delete(held, p.server.Name)
		full := keyspace.SetOf(p.taken.Spans)
		for _, span := range p.counted {
			if len(full.Gaps(span)) > 0 {
				return fmt.Errorf("%s has yet to hear of its ranges", p.server.Name)
			}
		}
	}
	for name := range held {
		return fmt.Errorf("%s got its first range during the cut", name)
	}
	return nil
}

// holdings returns the spans of each holder, by its name.
func holdings(config *protocol.Config) map[string][]keyspace.Span {
	held := map[string][]keyspace.Span{}
	for _, holding := range config.Holdings {
		name := config.Groups[holding.Group].Name
		held[name] = keyspace.Extend(held[name], holding.Span)
	}
	return held
}

func (c *coordinator) refresh(ctx context.Context) error {
	if len(c.controller.Members) == 0 {
		return nil
	}
	reply, err := c.pool.Call(ctx, c.controller, &protocol.Query{Have: c.config.Version})
	if err != nil {
		return fmt.Errorf("the controller: %w", err)
	}
	if config, changed := reply.(*protocol.Config); changed {
		c.config = config
	}
	return nil
}

// drop frees the snapshots, even if ctx has ended. A server that does not hear
// frees its own when the lease ends.
func (c *coordinator) drop(ctx context.Context, parts []*part) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), dropTimeout)
	defer cancel()
	_ = atOnce(parts, func(p *part) error {
		if p.taken == nil {
			return nil
		}
		return c.step(ctx, p, protocol.DropCut)
	})
}

// step goes to the very member that took the cut, whether or not it still leads.
func (c *coordinator) step(ctx context.Context, p *part, step protocol.CutStep) error {
	_, err := c.pool.CallAddress(ctx, p.taken.Address, &protocol.Cut{Step: step, ID: p.taken.ID})
	return err
}

// atOnce does the same to each part, side by side, and waits for them all.
func atOnce(parts []*part, act func(*part) error) error {
	var acting errgroup.Group
	for _, p := range parts {
		acting.Go(func() error {
			if err := act(p); err != nil {
				return fmt.Errorf("%s: %w", p.server.Name, err)
			}
			return nil
		})
	}
	return acting.Wait()
}
