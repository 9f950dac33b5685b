// Package groups tests durable clusters of the real programs, each member in a
// process of its own. Its tests assert no speeds; its benchmarks measure them.
package groups

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"shardkv/tests/harness/process"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}

// A member is a place in a group, and the latest process to fill it.
type member struct {
	*process.Process
	addr, dir string
}

// A group is the controller or one durable server.
type group struct {
	t          testing.TB
	name       string
	controller *group // nil for the controller itself
	members    []*member
}

func newGroup(t testing.TB, name string, size int, controller *group) *group {
	g := &group{t: t, name: name, controller: controller}
	for range size {
		g.members = append(g.members, newMember(t))
	}
	return g
}

func newMember(t testing.TB) *member {
	return &member{addr: process.FreeAddress(t), dir: filepath.Join(t.TempDir(), "data")}
}

// addresses returns the list that --members and a client take.
func (g *group) addresses() string {
	var addrs []string
	for _, m := range g.members {
		addrs = append(addrs, m.addr)
	}
	return strings.Join(addrs, ",")
}

// start does not wait: a server is ready only once its fellows have started too.
func (g *group) start(m *member, flags ...string) {
	args := append([]string{m.addr, "--data-dir", m.dir, "--members", g.addresses()}, flags...)
	if g.controller == nil {
		m.Process = process.Start(g.t, "shardcontroller", args...)
		return
	}
	m.Process = process.Start(g.t, "server", append(args, g.controller.addresses(), "--group", g.name)...)
}

// at returns the member with an address, or nil.
func (g *group) at(addr string) *member {
	if i := slices.IndexFunc(g.members, func(m *member) bool { return m.addr == addr }); i >= 0 {
		return g.members[i]
	}
	return nil
}

func (g *group) except(left ...*member) []*member {
	return slices.DeleteFunc(slices.Clone(g.members), func(m *member) bool { return slices.Contains(left, m) })
}
