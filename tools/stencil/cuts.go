package main

// This file says what a stencil leaves out of the core. The glue in files/ fills
// each gap with a call to the students' code.

import (
	"fmt"
	"hash/crc32"
	"strings"

	"shardkv/tools/core/tree"
)

// A cut is the declarations that one file loses. The file also loses the comments
// that stand between its declarations, since those tell the protocol's story.
type cut struct {
	file  string
	names []string
}

var cuts = []cut{
	{"shardcontroller/static.go", []string{"state.disown", "state.move", "state.checkSpans"}},
	{"client/route.go", []string{
		"ShardKvClient.route", "errRegroup", "ShardKvClient.sendAll", "growStack", "ShardKvClient.sendPart",
		"ShardKvClient.retryUnlessMoved", "routes.serverOf", "part", "routes.split",
	}},
	{"server/poll.go", []string{"Server.processConfig"}},
	{"server/senders.go", []string{"Server.startMoves"}},
	{"server/handoff_send.go", []string{
		"Server.handOff", "Server.moveTo", "Server.copyWhileServing", "Server.freeze", "Server.sendChanges",
		"Server.commit", "Server.abort", "Server.askUntilClosed", "Server.notify", "changeSet", "newChangeSet",
		"state.noteChange", "delta", "machine.startCopy", "machine.takeChanges", "machine.stopCopy",
	}},
	{"server/chunks.go", []string{"transfer.send", "transfer.addEveryRow", "transfer.addChangedRows", "transfer.movingPart"}},
	{"server/handoff_receive.go", []string{"state.stage", "incomingMove.covers"}},
	{"server/apply_config.go", []string{"state.unfreezeClosedMoves"}},
	{"server/data.go", []string{"state.writeOnce"}},
	{"server/dedup.go", []string{"dedupTable.find", "dedupTable.merge"}},
	{"server/seam.go", []string{"lockedState.Remember", "lockedState.Recall"}},
	{"server/throttle.go", nil},
}

// An edit replaces the one place in a file that reads old.
type edit struct{ file, old, new string }

// joints are the places where the core that remains must call the glue.
var joints = []edit{
	{"shardcontroller/static.go", "for _, name := range s.memberNames() {", "members, owners := s.askQuery()\nfor _, name := range members {"},
	{"shardcontroller/static.go", "range s.owners.All() {", "range owners.All() {"},
	{"shardcontroller/static.go", `	if s.isMember(name) {
		return protocol.Refuse(protocol.Invalid, "%s is already a member; query shows what it owns", name)
	}
`, ""},
	{"shardcontroller/static.go", "refusal := s.addMember(name)", "refusal := s.askJoin(name)"},
	{"shardcontroller/static.go", "s.servers[name].joined = true", "s.servers[name].joined, s.listed = true, nil"},
	{"shardcontroller/state.go", "\tcontents\n", "contents\nmemberCache\n"},
	{"shardcontroller/static.go", "return notMember(c.Server)", "return s.askLeave(c.Server)"},

	{"server/server.go", "\tmember := replica.Member{", "s.machine.state.node = newNode(s)\nmember := replica.Member{"},
	{"server/state.go", "changes map[uint64]*changeSet // by outgoing move; kept only by the process that sends it", "node *node // leads to package assignment"},
	{"server/state.go", ", changes: map[uint64]*changeSet{}", ""},
	{"server/seam.go", "\tl.s.noteChange(row.ID(), 0)\n", ""},
	{"server/seam.go", "\tl.s.noteChange(id, 0)\n", ""},
	{"internal/ext/ext.go", `	// Remember makes result the deduplication record of a request, which moves with key.
	Remember(id protocol.RequestID, key string, result protocol.Result)
`, ""},
	{"internal/ext/ext.go", `	// Recall finds the deduplication record of a request, and refuses a request that
	// its caller has gone on from.
	Recall(id protocol.RequestID, key string) (result protocol.Result, found bool, err error)
`, ""},
	{"server/snapshot.go", "s.dedup.merge(record, protocol.OwnRecord)", "s.dedup[record.RequestID.Caller] = dedupEntry{record, protocol.OwnRecord}"},
	{"server/apply_config.go", "\ts.unfreezeClosedMoves()\n", ""},
	{"server/apply_config.go", ` makes a newer config the one that this server acts on.
//
// Nothing else starts to serve a span, gives one up or unfreezes one. A reply
// can be lost or late, but a config says how every earlier move ended. So a
// server may skip any number of configs, and needs only the latest.
`, " makes next the config that this server acts on.\n"},
	{"server/apply_config.go", "\tif next.Version.Number <= s.config.Version.Number {\n\t\treturn\n\t}\n", ""},
}

// ringFiles are what the optional stage brings of its extension.
var ringFiles = []string{"internal/ext/ring/policy.go", "shardcontroller/ext_ring.go", "internal/cli/ext_placement.go", ringTests}

// ringJoints let a controller choose the ring.
var ringJoints = []edit{
	{"shardcontroller/options.go", "// silent by default\n", `// silent by default

		Placement string // "range", the default, or "hash"
		VirtualNodes int // for each server on the ring; 256 by default
`},
	{"shardcontroller/options.go", " would be added to the controller. The core has none.", " are added to the controller."},
	{"shardcontroller/options.go", "wire(Options) (wiring, error) {\n\treturn wiring{}, nil", `wire(options Options) (wiring, error) {
		firstTerm, err := choosePlacement(options)
		return wiring{firstTerm: firstTerm, newPolicy: newPolicy}, err`},
	{"cmd/shardcontroller/wiring.go", "_ *shardcontroller.Options) {\n", "options *shardcontroller.Options) {\nflags.Placement(&options.Placement, &options.VirtualNodes)\n"},
}

func (c cut) apply(files tree.Files) error {
	f, err := parse(c.file, files[c.file])
	if err != nil {
		return err
	}
	for _, name := range c.names {
		if err := f.remove(name); err != nil {
			return err
		}
	}
	if err := f.removeLooseComments(); err != nil {
		return err
	}
	files[c.file] = f.text
	return nil
}

func (e edit) apply(files tree.Files) error {
	if places := strings.Count(files[e.file], e.old); places != 1 {
		return fmt.Errorf("%s has %d places that read %q, where tools/stencil expects one", e.file, places, e.old)
	}
	files[e.file] = strings.Replace(files[e.file], e.old, e.new, 1)
	return nil
}

// fingerprints returns a line for each declaration that is cut, with a checksum of its
// code. When one of them changes, the glue and the answers may have to follow.
func fingerprints(core tree.Files) (string, error) {
	var lines strings.Builder
	for _, c := range cuts {
		f, err := parse(c.file, core[c.file])
		if err != nil {
			return "", err
		}
		for _, name := range c.names {
			declaration, err := f.find(name)
			if err != nil {
				return "", err
			}
			fmt.Fprintf(&lines, "%08x %s %s\n", crc32.ChecksumIEEE([]byte(f.codeOf(declaration))), c.file, name)
		}
	}
	return lines.String(), nil
}
