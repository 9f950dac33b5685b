// Package experiment runs throwaway clusters in one process, on loopback
// sockets, for the lessons and for the proof of balancing.
//
// A Cluster is built one server at a time. A Trial puts one under load, and
// gives every server the same fixed rate of service, so that a few cores can
// stand for many machines.
package experiment

import (
	"context"
	"errors"
	"slices"

	"shardkv/client"
	"shardkv/internal/ctl/local"
	"shardkv/server"
	"shardkv/shardcontroller"
)

// A Cluster is a controller, its servers and a client, each on a free port.
type Cluster struct {
	local.Cluster
	Client *client.ShardKvClient

	controller *shardcontroller.Controller
}

// StartCluster returns a cluster with no servers.
func StartCluster(ctx context.Context, options shardcontroller.Options) (*Cluster, error) {
	options.Listen = "0"
	controller, err := shardcontroller.Start(options)
	if err != nil {
		return nil, err
	}
	kv, err := client.Dial(ctx, controller.Addr())
	if err != nil {
		return nil, errors.Join(err, controller.Close())
	}
	return &Cluster{Cluster: local.Cluster{Controller: []string{controller.Addr()}}, Client: kv, controller: controller}, nil
}

// Addr returns the controller's address.
func (c *Cluster) Addr() string { return c.controller.Addr() }

// AddServer returns once a lone server has joined. A Group in the options gives it a
// name that is the same in every run, and so the same points on a ring.
func (c *Cluster) AddServer(ctx context.Context, options server.Options) error {
	options.Listen = "0"
	return c.AddMember(options.Group, options).Start(ctx)
}

// AddMember returns a member of the cluster that has yet to start.
func (c *Cluster) AddMember(name string, options server.Options) *local.Member {
	options.Controller = c.Addr()
	member := &local.Member{Name: name, Options: options}
	c.Members = append(c.Members, member)
	return member
}

// Close stops everything at once.
func (c *Cluster) Close() error {
	var errs []error
	for _, member := range slices.Backward(c.Members) {
		errs = append(errs, member.Close())
	}
	return errors.Join(append(errs, c.Client.Close(), c.controller.Close())...)
}
