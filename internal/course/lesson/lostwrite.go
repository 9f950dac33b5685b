package lesson

import (
	"strings"

	"shardkv/internal/balance/balancer"
	"shardkv/internal/cli/commands"
	"shardkv/internal/cli/repl"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/server"
	"shardkv/shardcontroller"
)

var lostWrite = Lesson{
	Name: "lost-write", Question: `Why is "copy, then delete" not enough to move a key?`,
	read: "server/handoff_send.go", toSee: "where a server notes changes and freezes a range",
	script: func(s *stage) {
		s.say(`The obvious way to move keys is to copy them, send clients to the new server,
			and delete the old ones. Let us try it, by hand, on two lone servers with no
			controller. A prompt such as "alice@ant>" shows who is talking to which.`)
		n := &naive{stage: s, ant: s.startLone("ant"), bee: s.startLone("bee")}
		n.holder = n.ant
		n.alice().run("put savings 100")
		n.draw()
		n.moveInPeace()
		n.moveDuringAWrite()
		n.switchFirst()
		moveProperly(s)
	},
}

// A lone server has no controller, and takes any key.
type lone struct {
	name         string
	server       *server.Server
	alice, mover *prompt
}

func (s *stage) startLone(name string) *lone {
	l := &lone{name: name}
	if s.ok(nil) {
		var err error
		if l.server, err = server.Start(s.ctx, server.Options{Listen: "0"}); err == nil {
			s.atEnd(l.server.Close)
		}
		s.ok(err)
	}
	dial := func(client *commands.Client) (repl.Commands, error) {
		return client.SimpleCommands(), client.DialServer(s.ctx, nil, l.server.Addr())
	}
	l.alice, l.mover = s.newPrompt("alice@"+name, dial), s.newPrompt("mover@"+name, dial)
	return l
}

// naive is the mover that loses writes. Its table of ranges is one variable.
type naive struct {
	*stage
	ant, bee, holder *lone
}

func (n *naive) alice() *prompt { return n.holder.alice }

func (n *naive) read(from *lone) string {
	return strings.TrimPrefix(from.mover.run("get savings"), "Got value: ")
}

func (n *naive) write(to *lone, value string) { to.mover.run("put savings %s", value) }
func (n *naive) delete(from *lone)            { from.mover.run("delete savings") }

func (n *naive) redirect(to *lone) {
	n.holder = to
	n.show("[clients now go to %s]", to.name)
}

func (n *naive) draw() {
	if !n.ok(nil) {
		return
	}
	rows, table := []row{{strip: alphabet}}, &balancer.Cluster{}
	table.Owners.Set(keyspace.Span{}, n.holder.name)
	table.Holders.Set(keyspace.Span{}, n.holder.name)
	for _, l := range []*lone{n.ant, n.bee} {
		rows = append(rows, row{l.name, letterStrip(table, l.name), contents(l.server)})
	}
	n.stage.draw(rows...)
}

func (n *naive) moveInPeace() {
	n.step("It works when nobody is writing")
	n.write(n.bee, n.read(n.ant))
	n.redirect(n.bee)
	n.delete(n.ant)
	n.alice().expect("get savings", "Got value: 100")
	n.draw()
	n.say("So it passes a simple test. Can you see where a write would do harm?")
}

func (n *naive) moveDuringAWrite() {
	n.step("A write arrives after the copy")
	n.say("Move the key back in the same way. This time Alice saves some more meanwhile.")
	n.write(n.ant, n.read(n.bee))
	n.alice().run("put savings 150")
	n.redirect(n.ant)
	n.delete(n.bee)
	n.alice().expect("get savings", "Got value: 100")
	n.draw()
	n.say(`Alice's put succeeded, and her 150 is gone. It went to the copy that was about
		to be deleted. No command failed, so nobody would know.`)
}

func (n *naive) switchFirst() {
	n.step("What if clients switch first?")
	n.redirect(n.bee)
	value := n.read(n.ant)
	n.alice().run("put savings 150")
	n.write(n.bee, value)
	n.delete(n.ant)
	n.alice().expect("get savings", "Got value: 100")
	n.say(`Lost again: the old copy landed on top of the new value. In either order there
		is a time when the two servers differ, and the mover keeps the wrong one.`)
}

func moveProperly(s *stage) {
	s.step("The real mover, with the same bad timing")
	chunks := newGate[*protocol.Chunk]()
	c := s.startCluster(shardcontroller.Options{}, "ant")
	c.add("bee", server.Options{Around: chunks.middleware})
	c.run("move ant 0 Z")
	c.run("put savings 100")
	s.inOneGo(func() {
		c.run("move bee 0 Z")
		s.await("ant would begin to copy", chunks.reached)
		s.expectChunk(chunks, "savings=100")
		c.run("put savings 150")
		chunks.open()
		c.settle()
	})
	s.expectChunk(chunks, "savings=150")
	c.expect("get savings", "Got value: 150")
	c.drawKeys()
	s.say(`The mover here is ant itself, so it sees every write, and sends a changed key
		again. It also freezes the range before its last message, so that no write can
		come between that message and the switch.`)
}
