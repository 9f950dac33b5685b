package durable_test

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"shardkv/durable"
	"shardkv/net"
	"shardkv/server"
	"shardkv/shardcontroller"
	"shardkv/tests/harness/cluster"
	"shardkv/tests/harness/process"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func threeAddresses(t *testing.T) []string {
	return []string{process.FreeAddress(t), process.FreeAddress(t), process.FreeAddress(t)}
}

func startController(t *testing.T, listen string, options durable.Options) *shardcontroller.Controller {
	t.Helper()
	controller, err := shardcontroller.Start(shardcontroller.Options{Listen: listen, Log: durable.Log(options)})
	require.NoError(t, err)
	t.Cleanup(func() { controller.Close() })
	return controller
}

func TestBadOptionsAreRefusedAndCreateNoDirectory(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	all := threeAddresses(t)
	a, b, c := all[0], all[1], all[2]
	for want, options := range map[string]durable.Options{
		"invalid Dir: name a directory":      {},
		"1, 3 or 5 members, not 2":           {Dir: dir, Members: []string{a, b}},
		b + " is listed twice":               {Dir: dir, Members: []string{a, b, strings.TrimPrefix(b, "127.0.0.1:")}},
		`invalid Members: "two words" is no`: {Dir: dir, Members: []string{a, b, "two words"}},
		"needs a fixed port":                 {Dir: dir, Members: []string{a, b, "0"}},
		"others cannot dial":                 {Dir: dir, Members: []string{a, b, strings.TrimPrefix(c, "127.0.0.1")}},
		"Members must list this member":      {Dir: dir, Members: []string{b}},
		"invalid Replace":                    {Dir: dir, Members: all, Replace: "two words"},
		"Replace needs Members":              {Dir: dir, Replace: b},
		"so leave out " + b:                  {Dir: dir, Members: all, Replace: b},
	} {
		_, err := shardcontroller.Start(shardcontroller.Options{Listen: a, Log: durable.Log(options)})
		assert.ErrorContains(t, err, want)
		assert.NoDirExists(t, dir)
	}
}

func TestAGroupOfServersNeedsANameMembersAndACluster(t *testing.T) {
	controller := cluster.Start(t).Controller.Addr()
	all := threeAddresses(t)
	alone := durable.Log(durable.Options{Dir: t.TempDir()})
	inGroup := durable.Log(durable.Options{Dir: t.TempDir(), Members: all})
	for want, options := range map[string]server.Options{
		"Members needs server.Options.Group": {Listen: all[0], Controller: controller, Log: inGroup},
		"Group needs Members":                {Listen: all[0], Controller: controller, Group: "fruit", Log: alone},
		"a group needs a Controller":         {Listen: all[0], Group: "fruit", Log: inGroup},
	} {
		_, err := server.Start(cluster.Context(t), options)
		assert.ErrorContains(t, err, want)
	}
}

func TestTheDirectoryIsLockedFromStartToClose(t *testing.T) {
	log := durable.Log(durable.Options{Dir: t.TempDir()})
	first, err := server.Start(t.Context(), server.Options{Listen: "0", Log: log})
	require.NoError(t, err)
	_, err = server.Start(t.Context(), server.Options{Listen: "0", Log: log})
	assert.ErrorContains(t, err, "in use")
	require.NoError(t, first.Shutdown(cluster.Context(t)))

	// A start that is refused must let go of the lock too.
	_, err = shardcontroller.Start(shardcontroller.Options{Listen: "0", Log: log})
	assert.ErrorContains(t, err, "belongs to a standalone server")

	second, err := server.Start(t.Context(), server.Options{Listen: "0", Log: log})
	require.NoError(t, err)
	assert.NoError(t, second.Close())
}

func TestAGroupOfControllersGivenAsBarePortsOutlivesAMember(t *testing.T) {
	var ports []string
	for _, address := range threeAddresses(t) {
		ports = append(ports, strings.TrimPrefix(address, "127.0.0.1:"))
	}
	var members []*shardcontroller.Controller
	for _, port := range ports {
		members = append(members, startController(t, port, durable.Options{Dir: t.TempDir(), Members: ports}))
	}
	controller := strings.Join(ports, ",")
	s, err := server.Start(cluster.Context(t), server.Options{Listen: "0", Controller: controller})
	require.NoError(t, err)
	defer s.Close()

	require.NoError(t, members[0].Close())
	config, err := cluster.Dial(t, controller).Query(cluster.Context(t))
	require.NoError(t, err)
	assert.Equal(t, []string{s.Name()}, config.Servers())
}

// A namedMachine is the real network, on which the name "here" means this machine.
type namedMachine struct{ net.TCP }

func (namedMachine) LookupHost(_ context.Context, host string) ([]string, error) {
	return []string{strings.Replace(host, "here", "127.0.0.1", 1)}, nil
}

func TestMembersMayHaveAnySpellingOfTheirAddresses(t *testing.T) {
	all := threeAddresses(t)
	byName := func(i int) string { return strings.Replace(all[i], "127.0.0.1", "here", 1) }
	for i, options := range []durable.Options{
		{Members: []string{byName(0), byName(1), byName(2)}},
		{Members: all, Replace: byName(1)},
		{Members: []string{byName(0), all[1], byName(2)}},
	} {
		options.Dir = t.TempDir()
		controller, err := shardcontroller.Start(shardcontroller.Options{Listen: all[i], Network: namedMachine{}, Log: durable.Log(options)})
		require.NoError(t, err)
		defer controller.Close()
	}

	status, err := cluster.Dial(t, strings.Join(all, ",")).Status(cluster.Context(t))
	require.NoError(t, err)
	assert.Len(t, status.Controller.Members, 3)
}

func TestOnFailureMayCloseTheMember(t *testing.T) {
	all := threeAddresses(t)
	started := make(chan *shardcontroller.Controller, 1)
	failures := make(chan error, 1)
	started <- startController(t, all[0], durable.Options{Dir: t.TempDir(), Members: all, OnFailure: func(reason error) {
		controller := <-started
		controller.Close()
		failures <- reason
	}})

	// The failure comes after Start, when another member's address turns out to be a server's.
	s, err := server.Start(t.Context(), server.Options{Listen: all[1]})
	require.NoError(t, err)
	defer s.Close()
	cluster.Await(t, "the failure", func() bool { return len(failures) > 0 })
	assert.ErrorContains(t, <-failures, all[1]+" is no member of a group")
}

func TestStartSaysWhyAMemberCanNeverTakePart(t *testing.T) {
	controller, all := cluster.Start(t).Controller.Addr(), threeAddresses(t)
	stranger, err := server.Start(t.Context(), server.Options{Listen: all[1]})
	require.NoError(t, err)
	defer stranger.Close()

	log := durable.Log(durable.Options{Dir: t.TempDir(), Members: all})
	_, err = server.Start(cluster.Context(t), server.Options{Listen: all[0], Controller: controller, Group: "fruit", Log: log})
	assert.ErrorContains(t, err, all[1]+" is no member of a group")
}
