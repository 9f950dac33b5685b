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
	"io"
	"slices"

	"shardkv/client"
	"shardkv/server"
	"shardkv/shardcontroller"
)

// A Cluster is a controller, its servers and a client, each on a free port.
type Cluster struct {
	Controller string // its address
	Client     *client.ShardKvClient

	members []io.Closer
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
	return &Cluster{Controller: controller.Addr(), Client: kv, members: []io.Closer{controller, kv}}, nil
}

// AddServer returns a server that has joined. A Group in the options gives it a
// name that is the same in every run, and so the same points on a ring.
func (c *Cluster) AddServer(ctx context.Context, options server.Options) (*server.Server, error) {
	options.Listen, options.Controller = "0", c.Controller
	s, err := server.Start(ctx, options)
	if err == nil {
		c.members = append(c.members, s)
	}
	return s, err
}

// Close stops everything at once.
func (c *Cluster) Close() error {
	var errs []error
	for _, member := range slices.Backward(c.members) {
		errs = append(errs, member.Close())
	}
	return errors.Join(errs...)
}
