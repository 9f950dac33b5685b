package lesson

import (
	"cmp"
	"context"
	"fmt"
	stdnet "net"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sync/errgroup"

	"shardkv/internal/durable/storage"
	"shardkv/internal/rpc"
	"shardkv/net"
	"shardkv/server"
	"shardkv/shardcontroller"
)

// A member is one process of a replicated server.
type member struct {
	name, address string
	kill          func() error
	dead          bool
}

// openPort is a Network whose port is open already, since the members of a
// group must know each other's before they start.
type openPort struct {
	net.TCP
	listener stdnet.Listener
}

func (p openPort) Listen(string) (stdnet.Listener, error) { return p.listener, nil }

// startDurable starts a controller that keeps its table on disk, as a group
// requires. It also returns the temporary directory for the members' disks.
func (s *stage) startDurable() (c *cluster, dir string) {
	dir, err := os.MkdirTemp("", "kvctl-lesson-")
	if err != nil {
		s.ok(fmt.Errorf("%w; set TMPDIR to a directory that can be written", err))
		return s.startCluster(shardcontroller.Options{}), ""
	}
	s.atEnd(func() error { return os.RemoveAll(dir) })
	log, release, err := storage.Open(storage.Options{Dir: filepath.Join(dir, "controller")}, ignoreFailure)
	if err == nil {
		s.atEnd(release)
	}
	s.ok(err)
	return s.startCluster(shardcontroller.Options{Log: log}), dir
}

// ignoreFailure leaves it to the lesson's next check to notice a member that cannot take part.
func ignoreFailure(error) {}

// addGroup starts a server of several members.
func (c *cluster) addGroup(dir, name string, size int) []*member {
	if !c.ok(nil) {
		return nil
	}
	var err error
	members, addresses, ports := make([]*member, size), make([]string, size), make([]openPort, size)
	for i := range members {
		if ports[i].listener, addresses[i], err = rpc.Listen(nil, "0", ""); err != nil {
			c.ok(err)
			return nil
		}
		members[i] = &member{name: fmt.Sprintf("%s-%d", name, i+1), address: addresses[i], kill: ports[i].listener.Close}
		c.atEnd(func() error { return members[i].kill() })
	}

	// None has started until they have elected a leader.
	ctx, cancel := context.WithTimeout(c.ctx, waitTimeout)
	defer cancel()
	starting, ctx := errgroup.WithContext(ctx)
	for i, m := range members {
		starting.Go(func() error {
			return m.start(ctx, storage.Options{Dir: filepath.Join(dir, m.name), Members: addresses},
				server.Options{Listen: m.address, Network: ports[i], Controller: c.running.Controller, Group: name, Poll: poll})
		})
	}
	c.ok(starting.Wait())
	return members
}

func (m *member) start(ctx context.Context, disk storage.Options, options server.Options) error {
	log, release, err := storage.Open(disk, ignoreFailure)
	if err != nil {
		return err
	}
	options.Log = log
	s, err := server.Start(ctx, options)
	if err != nil {
		return cmp.Or(err, release())
	}
	m.kill = sync.OnceValue(func() error { return cmp.Or(s.Close(), release()) })
	return nil
}
