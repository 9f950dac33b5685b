package lesson

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"shardkv/internal/ctl/local"
	"shardkv/internal/durable/storage"
	"shardkv/net"
	"shardkv/server"
	"shardkv/shardcontroller"
)

// startDurable starts a controller that keeps its table on disk, as a group
// requires. It also returns the temporary directory for the members' disks.
func (s *stage) startDurable() (c *cluster, dir string) {
	dir, err := os.MkdirTemp("", "kvctl-lesson-")
	if err != nil {
		s.ok(fmt.Errorf("%w; set TMPDIR to a directory that can be written", err))
		return s.startCluster(shardcontroller.Options{}), ""
	}
	s.atEnd(func() error { return os.RemoveAll(dir) })
	log := storage.Log(storage.Options{Dir: filepath.Join(dir, "controller")}, ignoreFailure)
	return s.startCluster(shardcontroller.Options{Log: log}), dir
}

// ignoreFailure leaves it to the lesson's next check to notice a member that cannot take part.
func ignoreFailure(error) {}

// addGroup starts a server of several members.
func (c *cluster) addGroup(dir, name string, size int) {
	ports, addresses := &local.Ports{Network: net.TCP{}}, make([]string, size)
	c.atEnd(ports.Close)
	for i := range addresses {
		var err error
		if addresses[i], err = ports.Open("0"); !c.ok(err) {
			return
		}
	}

	// None has started until they have elected a leader.
	ctx, cancel := context.WithTimeout(c.ctx, waitTimeout)
	defer cancel()
	starting, ctx := errgroup.WithContext(ctx)
	for i, address := range addresses {
		memberName := fmt.Sprintf("%s-%d", name, i+1)
		log := storage.Log(storage.Options{Dir: filepath.Join(dir, memberName), Members: addresses}, ignoreFailure)
		member := c.running.AddMember(memberName, server.Options{Listen: address, Network: ports, Group: name, Poll: poll, Log: log})
		starting.Go(func() error { return member.Start(ctx) })
	}
	c.ok(starting.Wait())
}
