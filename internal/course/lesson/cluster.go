package lesson

import (
	"shardkv/internal/balance/balancer"
	"shardkv/internal/cli/commands"
	"shardkv/internal/cli/console"
	"shardkv/internal/cli/repl"
	"shardkv/internal/course/experiment"
	"shardkv/internal/ctl/sandbox"
	"shardkv/server"
	"shardkv/shardcontroller"
)

// A cluster is one that lasts until the lesson ends, with a client's prompt.
type cluster struct {
	*prompt
	running *experiment.Cluster // nil if the lesson has failed
}

// startCluster starts a controller, and a plain server for each name.
func (s *stage) startCluster(options shardcontroller.Options, names ...string) *cluster {
	c := &cluster{}
	if s.ok(nil) {
		var err error
		if c.running, err = experiment.StartCluster(s.ctx, options); err == nil {
			s.atEnd(c.running.Close)
		}
		s.ok(err)
	}
	c.prompt = c.dial(s, "client")
	for _, name := range names {
		c.add(name, server.Options{})
	}
	return c
}

func (c *cluster) dial(s *stage, name string) *prompt {
	return s.newPrompt(name, func(client *commands.Client, out *console.Console) (repl.Commands, error) {
		return s.connect(client, out, c.running)
	})
}

// connect dials a cluster, and returns the commands that kvctl up would have for it.
func (s *stage) connect(client *commands.Client, out *console.Console, to *experiment.Cluster) (repl.Commands, error) {
	return append(client.Commands(), sandbox.Commands(&to.Cluster, out)...), client.Dial(s.ctx, commands.Cluster{Controller: to.Addr()})
}

func (c *cluster) add(name string, options server.Options) {
	if c.ok(nil) {
		options.Group, options.Poll = name, poll
		c.ok(c.running.AddServer(c.ctx, options))
	}
}

// settle is the wait command, unseen.
func (c *cluster) settle() {
	c.await("all keys would reach their owners", func() bool {
		status, err := c.running.Client.Status(c.ctx)
		return c.ok(err) && len(status.Pending) == 0
	})
}

// drawKeys is the draw command, without its legend.
func (c *cluster) drawKeys() {
	if c.ok(nil) {
		rows, err := sandbox.Picture(c.ctx, &c.running.Cluster)
		c.ok(err)
		c.draw(rows...)
	}
}

func (s *stage) draw(rows ...sandbox.Row) { s.print(picture, "  ", sandbox.Lines(rows)) }

// survey asks a controller who owns and holds what, and where the requests fall.
func (s *stage) survey(of *experiment.Cluster) *balancer.Cluster {
	if s.ok(nil) {
		if survey, err := sandbox.Survey(s.ctx, &of.Cluster); s.ok(err) {
			return balancer.ClusterOf(survey)
		}
	}
	return &balancer.Cluster{}
}
