package lesson

import (
	"strings"

	"shardkv/internal/balance/balancer"
	"shardkv/internal/ctl/sandbox"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/server"
	"shardkv/shardcontroller"
)

var lostWrite = Lesson{
	Name: "lost-write", Question: `Why is "copy, then delete" not enough to move a key?`,
	read: "server/handoff_send.go", toSee: "where a server notes changes and freezes a range",
	script: func(s *stage) handOver {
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
		return handOver{moveProperly(s).running, "Try to lose a write: change the key straight after you move it.", []string{
			"move ant 0 Z", "put savings 200", "wait", "get savings", "draw",
		}}
	},
}

// naive is the mover that loses writes. Its table of ranges is one variable.
type naive struct {
	*stage
	ant, bee, holder lone
}

func (n *naive) alice() *prompt { return n.holder.as("alice") }

func (n *naive) read(from lone) string {
	return strings.TrimPrefix(from.as("mover").run("get savings"), "Got value: ")
}

func (n *naive) write(to lone, value string) { to.as("mover").run("put savings %s", value) }
func (n *naive) delete(from lone)            { from.as("mover").run("delete savings") }

func (n *naive) redirect(to lone) {
	n.holder = to
	n.show("[clients now go to %s]", to.Name)
}

func (n *naive) draw() {
	if !n.ok(nil) {
		return
	}
	rows, table := []sandbox.Row{{Strip: sandbox.Alphabet}}, &balancer.Cluster{}
	table.Owners.Set(keyspace.Span{}, n.holder.Name)
	table.Holders.Set(keyspace.Span{}, n.holder.Name)
	for _, l := range []lone{n.ant, n.bee} {
		rows = append(rows, sandbox.Row{Name: l.Name, Strip: sandbox.LetterStrip(table, l.Name), Remark: sandbox.Contents(l.Member)})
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
	p := n.predict("Alice now reads her savings. What does she get?", "150", "100", "an error")
	n.alice().expect("get savings", "Got value: 100")
	p.turnedOut("100")
	n.draw()
	n.say(`Alice's put succeeded, and her 150 is gone. It went to the copy that was about
		to be deleted. No command failed, so nobody would know.`)
}

func (n *naive) switchFirst() {
	n.step("What if clients switch first?")
	p := n.predict(`This time clients go to bee first. The mover then copies the key, and Alice
		puts 150 while that copy is on its way. What are her savings afterwards?`, "150", "100", "an error")
	n.redirect(n.bee)
	value := n.read(n.ant)
	n.alice().run("put savings 150")
	n.write(n.bee, value)
	n.delete(n.ant)
	n.alice().expect("get savings", "Got value: 100")
	p.turnedOut("100")
	n.say(`Lost again: the old copy landed on top of the new value. In either order there
		is a time when the two servers differ, and the mover keeps the wrong one.`)
}

func moveProperly(s *stage) *cluster {
	s.step("The real mover, with the same bad timing")
	chunks := newGate[*protocol.Chunk]()
	c := s.startCluster(shardcontroller.Options{}, "ant")
	c.add("bee", server.Options{Around: chunks.middleware})
	c.run("move ant 0 Z")
	c.run("put savings 100")
	p := s.predict(`ant will copy the key to bee, and a put of 150 will come while that copy is
		on its way. How does ant avoid losing a write?`, "it refuses the put", "it starts the move again", "it sends the key again")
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
	p.turnedOut("it sends the key again")
	s.say(`The mover here is ant itself, so it sees every write, and sends a changed key
		again. It also freezes the range before its last message, so that no write can
		come between that message and the switch.`)
	return c
}
