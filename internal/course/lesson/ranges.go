package lesson

import (
	"shardkv/client"
	"shardkv/server"
	"shardkv/shardcontroller"
)

var ranges = Lesson{
	Name: "ranges", Question: "Which server has my key?",
	read: "shardcontroller/static.go", toSee: "where Join, Move and Leave edit the table",
	script: func(s *stage) handOver {
		s.say(`When one machine cannot keep all your keys, you deal them out to several.
			That is sharding.`)
		withoutATable(s)
		s.step("One table for everyone")
		s.say(`Everyone must agree where each key is, so one program, the controller, keeps
			a table of who owns what.`)
		s.say(`Here are ant and bee again, new and empty, and this time with a controller.
			The first command prints its table.`)
		c := s.startCluster(shardcontroller.Options{}, "ant", "bee")
		c.expect("query", "ant: \nbee: ")
		c.expectError("put fig 1", client.ErrNoOwner)
		s.say("Nobody owns anything yet, so the key has nowhere to go.")
		dealRanges(c)
		joinAndMove(c)
		leave(c)
		return handOver{c.running, "Can you bring bee back, and give it only the keys that start with K?", []string{
			"join bee", "move bee K K", "wait", "draw", "print store bee",
		}}
	},
}

func withoutATable(s *stage) {
	s.say(`Two servers, ant and bee, have just started on this machine. The commands below
		really run. Alice stores a key at ant, and Bob asks bee for it.`)
	ant, bee := s.startLone("ant"), s.startLone("bee")
	ant.as("alice").run("put fig 1")
	p := s.predict("What does Bob get?", "the value 1", "no such key", "the advice to ask ant")
	bee.as("bob").expectError("get fig", client.ErrNotFound)
	p.turnedOut("no such key")
	s.say("bee knows nothing of ant. The key exists, and Bob is told that it does not.")
}

func dealRanges(c *cluster) {
	c.step("A shard is a range of keys")
	c.say(`A line for every key would make the table as large as the data. So it lists
		ranges, like the spines of an encyclopedia. Give one to each server.`)
	c.run("move ant 0 L")
	c.run("move bee M Z")
	c.run("multiput apple 1 fig 2 kiwi 3 mango 4 yuzu 5")
	c.expect("owner kiwi", "ant")
	c.settle()
	c.drawKeys()
	c.say(`Each column is a first character, and # marks its owner. kiwi starts with K,
		so it went to ant. The client keeps a copy of the table and goes straight to the
		right server: your data never passes through the controller.`)
}

func joinAndMove(c *cluster) {
	c.step("Join adds a server")
	c.say("Start a third server, cat. It joins by itself.")
	p := c.predict("Which keys will cat get?", "a third of them", "half of the fuller server's", "none")
	c.add("cat", server.Options{})
	c.expect("query", "ant: [0, L]\nbee: [M, Z]\ncat: ")
	p.turnedOut("none")
	c.say("A server that joins has nothing until it is given a range.")

	c.step("Move changes an owner")
	c.say("Give cat F to P. That cuts across both of the shards that exist.")
	c.run("move cat F P")
	c.run("wait")
	c.expect("query", "ant: [0, E]\nbee: [Q, Z]\ncat: [F, P]")
	c.expect("get kiwi", "Got value: 3")
	c.drawKeys()
	c.say(`move only edits the table. The servers notice, and send the keys after it;
		wait returns when they have. kiwi is on another server now, and get found it
		without being told.`)
}

func leave(c *cluster) {
	c.step("Leave hands everything on")
	c.say("Take bee out. It has yuzu.")
	p := c.predict("What becomes of yuzu?", "it goes to ant", "it goes to its neighbour, cat", "it is lost")
	c.run("leave bee")
	c.run("wait")
	c.expect("query", "ant: [0, E], [Q, Z]\ncat: [F, P]")
	c.expect("multiget apple fig kiwi mango yuzu", "Got values: 1 2 3 4 5")
	c.drawKeys()
	p.turnedOut("it goes to ant")
	c.say(`bee's shard went to the first remaining server by name, keys and all. So a
		key is with whoever owns its range, and a server may own many ranges.`)
	if c.learner == nil {
		c.say(`To try it yourself, run kvctl up. Its servers have ports for names, as in:
			move 13101 F P`)
	}
}
