package sandbox

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"shardkv/internal/cli/commands"
	"shardkv/internal/cli/console"
	"shardkv/internal/cli/repl"
	"shardkv/internal/ctl/local"
	"shardkv/internal/ctl/up"
	"shardkv/server"
	harness "shardkv/tests/harness/cluster"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A session is the prompt of kvctl up.
type session struct {
	t *testing.T
	local.Cluster
	commands repl.Commands
	shell    *repl.Shell
	printed  strings.Builder
}

func start(t *testing.T, options up.Options) *session {
	options.Replicas = max(options.Replicas, 1)
	options.OnFailure = func(err error) { t.Error(err) }
	running, err := up.Start(harness.Context(t), options)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, running.Close()) })

	s := &session{t: t, Cluster: local.Cluster{Controller: strings.Split(running.Controller(), ","), Members: running.Members()}}
	out := console.New(&s.printed, &s.printed)
	client := commands.NewClient(out)
	require.NoError(t, client.Dial(t.Context(), commands.Cluster{Controller: running.Controller()}))
	t.Cleanup(func() { client.Close() })
	s.commands = Commands(&s.Cluster, out)
	s.shell = repl.New(out, "client", append(client.Commands(), s.commands...))
	return s
}

func (s *session) try(line string) error {
	s.printed.Reset()
	words, err := repl.Split(line)
	require.NoError(s.t, err)
	return s.shell.Exec(harness.Context(s.t), words)
}

// run returns what the last of the lines prints.
func (s *session) run(lines ...string) string {
	s.t.Helper()
	for _, line := range lines {
		require.NoError(s.t, s.try(line), line)
	}
	return s.printed.String()
}

func (s *session) complete(name string, args ...string) []string {
	i := slices.IndexFunc(s.commands, func(c repl.Command) bool { return c.Name == name })
	return s.commands[i].Complete(s.t.Context(), args)
}

func TestAServerInMemoryLosesItsKeysAndComesBackEmpty(t *testing.T) {
	s := start(t, up.Options{Servers: 2})
	first, second := s.Members[0].Name, s.Members[1].Name
	s.run("move "+first+" 0 L", "move "+second+" M Z", "wait", "multiput apple 1 fig 2 yuzu 3")
	assert.Equal(t, "apple: 1\nfig: 2\n", s.run("print store "+first))
	assert.Equal(t, "yuzu: 3\n", s.run("PRINT Store localhost:"+second))

	assert.Contains(t, s.run("kill "+first), "only in memory, so it has lost 2 keys for good")
	assert.Equal(t, []string{first}, s.complete("restart"))
	assert.Equal(t, []string{second}, s.complete("kill"))
	assert.Equal(t, []string{"store"}, s.complete("print"))
	assert.Equal(t, []string{second}, s.complete("print", "store"))
	assert.Regexp(t, first+`  x{22}\.{14}  dead\n`+second+`  \.{22}#{14}  yuzu=3\n\(# .*\)\n\(x .*\)\n$`, s.run("draw"))
	assert.ErrorContains(t, s.try("kill "+first), "dead already")
	assert.ErrorContains(t, s.try("print store "+first), "is dead; start it with: restart "+first)

	assert.Equal(t, "Restarted "+first+", empty.\n", s.run("restart "+first))
	assert.Equal(t, first+" holds no keys\n", s.run("print store "+first))
	assert.ErrorContains(t, s.try("get apple"), "no such key")
	assert.Contains(t, s.run("status"), "Lost: [0, L]")
	assert.Equal(t, "apple: 4\n", s.run("put apple 4", "print store "+first))
}

func TestADurableServerComesBackWithItsKeys(t *testing.T) {
	s := start(t, up.Options{Servers: 1, DataDir: t.TempDir()})
	s.run("put apple 1")
	for range 2 {
		assert.Contains(t, s.run("kill shard-a"), "Its keys are safe on disk")
		assert.Equal(t, "Restarted shard-a from its disk, with 1 key.\n", s.run("restart SHARD-A"))
		assert.Equal(t, "Got value: 1\n", s.run("get apple"))
	}

	s.run("kill shard-a")
	harness.Await(t, "shard-a to count as down", func() bool { return s.try("leave shard-a --force") == nil })
	assert.ErrorContains(t, s.try("restart shard-a"), "cannot restart shard-a: this shard-a was forced out")
	assert.Regexp(t, `shard-a  \.{36}  dead`, s.run("draw"))
}

func TestAGroupServesWhileMostOfItsMembersRun(t *testing.T) {
	s := start(t, up.Options{Servers: 1, Replicas: 3, DataDir: t.TempDir()})
	assert.ErrorContains(t, s.try("kill shard-a"), "name one of its members: shard-a-1, shard-a-2, shard-a-3")
	assert.Contains(t, s.run("kill shard-a-1"), "2 of its 3 members. That is a majority")
	s.run("put apple 1")
	assert.Contains(t, s.run("kill "+s.Members[1].Addr()), "1 of its 3 members. It serves nothing until 2 are running")
	assert.Contains(t, s.run("restart shard-a-1"), "That is a majority")
	assert.Equal(t, "Got value: 1\n", s.run("get apple"))
	harness.Await(t, "the member to catch up", func() bool { return s.run("print store shard-a-1") == "apple: 1\n" })
	harness.Await(t, "a leader in the picture", func() bool { return strings.Contains(s.run("draw"), "#  leader, 1 key\n") })
}

func TestMistakesAreExplained(t *testing.T) {
	s := start(t, up.Options{Servers: 12})
	first := s.Members[0].Name
	for line, want := range map[string]string{
		"kill":                    "usage: kill SERVER",
		"kill nobody":             `no server "nobody" runs in this process; choose from ` + first + ", ",
		"kill ''":                 " and 2 more",
		`kill "\x1b[2J"`:          `no server "\x1b[2J"`,
		"kill controller":         "not on the controller",
		"kill " + s.Controller[0]: "not on the controller",
		"restart " + first:        "is running; stop it first with: kill " + first,
		"print " + first:          "usage: print store SERVER",
		"print config " + first:   `cannot print "config"`,
		"draw it":                 "too many arguments",
	} {
		assert.ErrorContains(t, s.try(line), want, line)
	}
	assert.Len(t, s.complete("kill"), 12, "no mistake killed a server")
}

func TestThePictureShowsPartsOfALetterAndServersElsewhere(t *testing.T) {
	s := start(t, up.Options{Servers: 1})
	other, err := server.Start(harness.Context(t), server.Options{Listen: "0", Controller: s.Controller[0], Group: "other"})
	require.NoError(t, err)
	defer other.Close()
	picture := s.run("move other user:1 user:7", "move other 日 日", "wait", "draw")
	assert.Regexp(t, `  #{30}\+#{4}\+\nother  \.{30}\+\.{4}\+  up, elsewhere\n\(# .*\)\n\(\+ `, picture)
	assert.ErrorContains(t, s.try("kill other"), "runs in this process")
}

func TestThePictureCountsKeysThatWouldNotFitInIt(t *testing.T) {
	s := start(t, up.Options{Servers: 1})
	for _, value := range []string{`"a\nb"`, `"\x1b[2J"`, "日本", strings.Repeat("v", 30)} {
		assert.Contains(t, s.run("put key "+value, "draw"), "#  1 key\n", value)
	}
}

func TestARingIsDrawnByHash(t *testing.T) {
	s := start(t, up.Options{Servers: 2, Settings: up.Settings{Placement: "hash", VirtualNodes: 1}})
	rows := strings.Split(s.run("put apple 1", "draw"), "\n")
	assert.Regexp(t, `^ +0 +2\^64$`, rows[0])
	assert.Equal(t, ringColumns, strings.Count(rows[1]+rows[2], "#"))
	assert.Contains(t, rows[1]+rows[2], "1 key, 100%")
}
