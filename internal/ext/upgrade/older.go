package upgrade

import (
	"maps"
	"sync"
	"time"

	"shardkv/internal/protocol"
)

// The client checks every member before it asks for the upgrade. This file covers
// the time between the two:
//
//  1. The client finds that a server runs the newer program.
//  2. Someone puts that server back, or starts another of the older release.
//  3. The version is raised, and the cluster has a member that cannot follow it.

// olderLifetime is longer than it takes a client to check the members and ask.
const olderLifetime = 3 * time.Second

// olderServers are those whose latest request came from an older release.
type olderServers struct {
	mu      sync.Mutex
	heardAt map[string]time.Time // by name
	raising int                  // upgrades under way
}

// note records a server's version. It refuses an older one during an upgrade.
func (o *olderServers) note(name string, version uint64) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if version >= protocol.NewestVersion {
		delete(o.heardAt, name)
		return nil
	}
	if o.raising > 0 {
		return protocol.Refuse(protocol.Busy, "the cluster is being upgraded")
	}
	if _, known := o.heardAt[name]; !known {
		o.forgetSilent()
	}
	if o.heardAt == nil {
		o.heardAt = map[string]time.Time{}
	}
	o.heardAt[name] = time.Now()
	return nil
}

func (o *olderServers) forgetSilent() {
	maps.DeleteFunc(o.heardAt, func(_ string, at time.Time) bool { return time.Since(at) > olderLifetime })
}

// shutOut fails if an older server has just been heard from. Otherwise no older
// server is heard until reopen.
func (o *olderServers) shutOut() (reopen func(), err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.forgetSilent()
	for name := range o.heardAt {
		return nil, protocol.Refuse(protocol.Busy, "%s ran an older release a moment ago", name)
	}
	o.raising++
	return func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.raising--
	}, nil
}
