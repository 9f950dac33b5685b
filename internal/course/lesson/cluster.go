package lesson

import (
	"maps"
	"slices"

	"shardkv/internal/balance/balancer"
	"shardkv/internal/cli/commands"
	"shardkv/internal/cli/repl"
	"shardkv/internal/course/experiment"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
	"shardkv/server"
	"shardkv/shardcontroller"
)

// A cluster is one that lasts until the lesson ends, with a client's prompt.
type cluster struct {
	*prompt
	running *experiment.Cluster // nil if the lesson has failed
	servers map[string]*server.Server
}

// startCluster starts a controller, and a plain server for each name.
func (s *stage) startCluster(options shardcontroller.Options, names ...string) *cluster {
	c := &cluster{servers: map[string]*server.Server{}}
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
	return s.newPrompt(name, func(client *commands.Client) (repl.Commands, error) {
		return client.Commands(), client.Dial(s.ctx, commands.Cluster{Controller: c.running.Controller})
	})
}

func (c *cluster) add(name string, options server.Options) {
	if !c.ok(nil) {
		return
	}
	options.Group, options.Poll = name, poll
	if added, err := c.running.AddServer(c.ctx, options); c.ok(err) {
		c.servers[name] = added
	}
}

// settle is the wait command, unseen.
func (c *cluster) settle() {
	c.await("all keys would reach their owners", func() bool {
		status, err := c.running.Client.Status(c.ctx)
		return c.ok(err) && len(status.Pending) == 0
	})
}

func (c *cluster) names() []string { return slices.Sorted(maps.Keys(c.servers)) }

// survey asks a controller who owns and holds what, and where the requests fall.
func (s *stage) survey(of *experiment.Cluster) *balancer.Cluster {
	if s.ok(nil) {
		pool := rpc.NewPool(nil)
		defer pool.Close()
		survey, err := protocol.Expect[*protocol.Survey](pool.CallAddress(s.ctx, of.Controller, &protocol.QuerySurvey{}))
		if s.ok(err) {
			return balancer.ClusterOf(survey)
		}
	}
	return &balancer.Cluster{}
}
