package main

// This file says what the core is: the four programs and their tests, with all
// that they import once the extras have been trimmed away.

const module = "shardkv/"

var roots = []string{"cmd/shardcontroller", "cmd/server", "cmd/client", "cmd/simple_client", "tests/course", "tools/check"}

// extras are the packages that must never reach a stencil.
var extras = []string{
	"internal/balance/balancer", "internal/balance/dashboard", "internal/durable/wal", "internal/ext/load", "internal/ext/metrics", "internal/durable/raftlog",
	"internal/gateway/resp", "internal/ext/ring", "internal/gateway/router", "internal/durable/storage", "internal/sim/simdisk",
}

// A trim takes the extras out of one package, in the order of these fields.
// Everything that it names must exist.
type trim struct {
	relocations  []relocation // for the little that the core needs of those files
	files        []string     // to leave out
	tests        []string     // to keep; the others are left out
	declarations []string     // to remove
	rewordings   []rewording  // for what no removal can do
	mentions     []string     // expressions; the statement, case or element around each is removed
}

// A relocation moves a declaration to another file.
type relocation struct{ name, to string }

// A rewording replaces text in one declaration or file, or all of it if old is empty.
type rewording struct{ in, old, new string }

// kinds returns the entries of these messages in the protocol's table.
func kinds(messages ...string) (entries []string) {
	for _, message := range messages {
		entries = append(entries, "reflect.TypeFor["+message+"]()")
	}
	return entries
}

var trims = map[string]trim{
	"common":       {tests: []string{"config_test.go", "shard_test.go"}},
	"tests/course": {tests: []string{"main_test.go", "gate_test.go", "shardcontroller_test.go", "server_test.go", "client_test.go"}},

	"internal/keyspace": {
		files: []string{"ring.go", "selection.go"},
		tests: []string{"map_test.go", "span_test.go", "text_test.go"},
	},
	"internal/protocol": {
		relocations: []relocation{{"Era", "membership.go"}, {"CommandReceipt", "admin.go"}},
		files:       []string{"bulk.go", "bundle.go", "inspect.go", "load.go", "snapshot.go"},
		declarations: []string{
			"Poll.Load", "Seat.fields", "Seat", "Roster.fields", "Roster", "Card.fields", "Card", "SnapshotPiece.fields", "SnapshotPiece",
			"Hello.forLog", "Hello.fields", "Hello", "Mail.forLog", "Mail.fields", "Mail",
			"FetchSnapshot.forLog", "FetchSnapshot.fields", "FetchSnapshot", "Replace.forLog", "Replace.fields", "Replace",
		},
		rewordings: []rewording{{"Brief", " || kind == reflect.TypeFor[Mail]()", ""}},
		mentions: append(kinds(
			"Inspect", "Vitals", "Dump", "Page", "Count", "Counted", "Scan",
			"Census", "Load", "QuerySurvey", "Survey", "Rebalance", "Consolidate", "Pause", "QueryPlan", "Plan",
			"Hello", "Card", "Mail", "FetchSnapshot", "SnapshotPiece", "Replace", "SnapshotHeader", "ServerState", "ControllerState", "Marks",
		), "m.Load"),
	},
	"internal/rpc": {
		files:        []string{"bundle.go"},
		declarations: []string{"dial.bundlers"},
		rewordings:   []rewording{{"Pool.call", "d.bundlers.call", "exchange"}},
		mentions: []string{
			"*protocol.Count", "*protocol.Scan", "*protocol.Dump", "*protocol.Census", "*protocol.Inspect",
			"*protocol.QuerySurvey", "*protocol.QueryPlan", "*protocol.Rebalance", "*protocol.Pause",
		},
	},
	"internal/replica": {declarations: []string{"Machine.Snapshot", "Machine.Restore", "Member.Ring"}},
	"shardcontroller": {
		files: []string{"extras.go", "inspect.go", "rebalance.go", "ring.go", "snapshot.go"},
		declarations: []string{
			"Options.Placement", "Options.VirtualNodes", "Options.Log", "Options.Around",
			"Controller.founding", "configuration.extras",
		},
		rewordings: []rewording{
			{"Start", "firstEra, err := founding(options)\n\tif err != nil {\n\t\treturn nil, err\n\t}\n", ""},
			{"Start", "options.Log.Open", "replica.Opener(nil).Open"},
			{"Start", "options.Around.Wrap(c.handle)", "c.handle"},
			{"Controller.lead", "c.founding", "(protocol.StartEra{})"},
			{"Controller.Shutdown", ", and kvctl rescue saves their keys", ""},
			{"term.admit", "; if the controller was restarted, kvctl rescue saves that server's keys", ""},
			{"state.addLoss", " && !s.hashed()", ""},
			{"state.Apply", "dispatchWithExtras", "dispatch"},
		},
		mentions: []string{
			"*protocol.Inspect", "*protocol.QuerySurvey", "*protocol.QueryPlan", "*protocol.Rebalance", "*protocol.Consolidate", "*protocol.Pause",
			"newExtras", "firstEra", "c.state.checkPlacement",
		},
	},
	"server": {
		files: []string{"bundle.go", "cache.go", "census.go", "count.go", "dump.go", "extras.go", "increment.go", "overview.go", "recency.go", "ring.go", "scan.go", "snapshot.go"},
		declarations: []string{
			"Options.Ring", "Options.Capacity", "Options.Group", "Options.Log", "Options.Around",
			"Server.extras", "machine.Restore",
		},
		rewordings: []rewording{
			{"Start", "cmp.Or(options.Group, advertised)", "advertised"},
			{"Start", "s.handlerWithExtras(options)", "s.handle"},
			{"newServer", " || options.Capacity < 0", ""},
			{"newServer", "workers, the capacity and", "workers and"},
			{"state.Apply", "s.applyExtra(command)", `protocol.Refuse(protocol.Invalid, "%T is not a server's command", command)`},
			{"Server.openLog", "options.Log.Open", "replica.Opener(nil).Open"},
			{"narrator.contact", ", or copy its keys into a new cluster with kvctl rescue", ""},
			{"Server.checkServing", " && s.ring == nil", ""},
		},
		mentions: []string{
			"protocol.PutEach", "protocol.Increment", "s.addExtras", "s.takePlace",
			"s.ring", "s.cache", "t.server.cache", "s.meter", "s.keepCensus", "s.loadReport",
		},
	},
	"client": {
		files: []string{"count.go", "locate.go", "ring.go", "scan.go", "watch.go"},
		declarations: []string{
			"commands.scanStep", "commands.StatItems", "commands.Swap", "commands.DeleteIf", "commands.MultiDelete", "commands.Increment",
		},
		rewordings: []rewording{
			{"items.go", "those that conditions,\n// counters and the router need.", "those with tags and conditions."},
			{"newShardKvClient", "c.deliver, c.scanStep = c.route, c.scanHolder", "c.deliver = c.route"},
			{"DialServer", "c.deliver, c.scanStep = c.send, c.scanServer", "c.deliver = c.send"},
			{"ShardKvClient.Status", "controllerGroup", `"controller"`},
		},
	},

	"internal/cli": {files: []string{"dynamic.go", "groups.go", "http.go", "placement.go"}},
	"internal/cli/commands": {
		files:        []string{"balancer.go", "scan.go", "watch.go"},
		declarations: []string{"store.ScanPage", "errFixedRing"},
		rewordings: []rewording{
			{"Client.Commands", ", c.balancerCommands()", ""},
			{"Cluster", "", "// A Cluster says how to find one.\ntype Cluster struct {\nController string\nNetwork net.Network // TCP if nil\n}"},
			{"Client.clusterCommands", `Args: "[--by-keys]", Summary: "spread the keyspace, or the stored keys, evenly`, `Summary: "spread the keyspace evenly`},
			{"Client.clusterCommands", "MaxArgs: 1, Run: c.timed(c.balance)", "Run: c.timed(func(ctx context.Context, _ []string) error { return c.cluster.Balance(ctx) })"},
			{"Client.clusterCommands", "; only a hash ring gives it shards", ", with no shards"},
			{"serverPrompt.printConfig", ` && p.cluster.Ring == ""`, ""},
		},
		mentions: []string{"planCommand", "c.watch", "c.scan", "c.Ring", "options.Ring", "p.cluster.Ring"},
	},
	"cmd/shardcontroller": {
		files:        []string{"extras.go"},
		declarations: []string{"options.data", "options.http", "options.balancing"},
		rewordings: []rewording{
			{"about", "", "const about = `\nDecide which server owns which keys. PORT listens on 127.0.0.1, and port 0\npicks a free one.\n\nCommands at the prompt: query, status, help, exit.`"},
			{"parseOptions", ",\n\t\tflags.CheckPlacement(o.Placement, o.VirtualNodes), flags.CheckStorage(o.data, o.Listen, o.Advertise)", ""},
			{"run", "", `func run(out *console.Console, args []string) error {
	options, err := parseOptions(out, args)
	if err != nil {
		return err
	}
	stop := cli.ServiceSignals()
	controller, err := shardcontroller.Start(options.Options)
	if err != nil {
		return err
	}
	out.Line("Listening on address " + controller.Addr())
	err = repl.New(out, "shardcontroller", commands.Controller(out, options.Network, controller.Addr())).Serve(stop.First)
	return cmp.Or(controller.Shutdown(stop.Second), err)
}`},
		},
		mentions: []string{"flags.Storage", "flags.Placement", "flags.Dynamic", "flags.Listen"},
	},
	"cmd/server": {
		files:        []string{"heap.go", "http.go", "ring.go"},
		declarations: []string{"options.data", "options.http", "checkGroup"},
		rewordings: []rewording{
			{"about", "", "const about = `\nStore keys. PORT listens on 127.0.0.1, and port 0 picks a free one. With a\nCONTROLLER the server joins that cluster; without one it takes every key.\nN_WORKERS (default 5) bounds the requests that run at once.\n\nCommands at the prompt: join, leave, print store, print config, help, exit.`"},
			{"serve", ", url string", ""},
			{"run", "", `func run(out *console.Console, args []string) error {
	options, err := parseOptions(out, args)
	if err != nil {
		return err
	}
	stop := cli.ServiceSignals()
	return serve(stop.First, stop, out, options.Options)
}`},
		},
		mentions: []string{"flags.Group", "flags.Storage", "flags.Ring", "flags.Capacity", "flags.HTTP", "o.Ring", "checkGroup", "url", "storage.Failure"},
	},
	"cmd/client": {
		rewordings: []rewording{{"about", "; leave it out with --ring. Without\na COMMAND, commands ", ". Without a COMMAND, commands\n"}},
		mentions:   []string{"cluster.Ring"},
	},

	// Only the harder stencil has the fault harness, with every server in memory.
	faultsPackage: {
		tests: []string{
			"history_test.go", "journal_test.go", "moves_test.go", "nemesis_test.go", "network_test.go",
			"random_test.go", "steps_test.go", "trap_test.go", "workload_test.go", "world_test.go",
		},
		declarations: []string{
			"machine.drive", "machine.replace", "machine.balancer", "machine.failure", "newDrive", "world.remote", "world.leader", "world.followers",
			"nemesis.crash", "nemesis.wipe", "nemesis.wiped", "nemesis.durable", "onDisk", "trio",
			"TestShutdownSkipsADeadHeir", "TestShutdownGivesUpWithoutProgress",
		},
		rewordings: []rewording{
			{"settings", "", "// settings are the options that a world's programs start with. There are none here.\ntype settings struct{}"},
			{"world.tryStart", "", `func (w *world) tryStart(host string) (err error) {
	m, network, logger := w.machine(host), w.net.Host(host), w.journal.logger(host)
	if m.owner == controller {
		m.controller, err = shardcontroller.Start(shardcontroller.Options{Listen: name(host), Network: network, Logger: logger})
	} else {
		m.server, err = server.Start(w.within(time.Minute), server.Options{Listen: name(host), Controller: w.controllerAddress(), Network: network, Logger: logger})
	}
	w.change(host, func(running *machine) { running.server, running.controller = m.server, m.controller })
	return err
}`},
			{"newWorld", "for owner, made := range", "for owner := range"},
			{"world.kill", "for _, host := range hosts {\n\t\tif drive := w.machine(host).drive; drive != nil {\n\t\t\tdrive.Crash()\n\t\t}\n\t}\n", ""},
			{"randomLayout", "", `// TestRandomFaults runs a storm for each seed. The flags above choose others.
func TestRandomFaults(t *testing.T) { runSeeds(t, 40) }

func allInMemory(servers []string) layout {
	shapes := layout{controller: inMemory}
	for _, s := range servers {
		shapes[s] = inMemory
	}
	return shapes
}`},
			{"storm", "randomLayout(newRandom(), servers)", "allInMemory(servers)"},
			{"nemesis.restartCleanly", "append(w.hosts(n.servers[:len(n.servers)-1]...), n.durable...)", "n.servers[:len(n.servers)-1]"},
		},
		mentions: []string{"made", "m.balancer", "n.durable", "w.dynamic", "w.virtualNodes", "virtualNodes", "dynamic", "pinTime", "landmarks", "w.checkScan", "*protocol.Mail", "protocol.Calls"},
	},
}
