package lesson

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"shardkv/internal/keyspace"
	"shardkv/server"
	"shardkv/shardcontroller"
)

const (
	ringKeys   = 3000
	manyPoints = 256
	newcomer   = "dog"
)

var ringServers = []string{"ant", "bee", "cat"}

var ring = Lesson{
	Name: "ring", Question: "How many keys must move when a server is added?",
	read: "internal/ext/ring/ring.go", toSee: "which is the whole ring",
	script: func(s *stage) handOver {
		s.say(`Ranges need someone to choose them: the keys user:0 to user:%d all start with
			U. A hash needs nobody. It turns each key into a number that looks random, and
			the number picks the server.`, ringKeys-1)
		s.say(`We will put those keys on three servers, and add a fourth, dog. Its fair
			share is a quarter, so ideally 25%% of the keys move.`)
		keys := make([]string, ringKeys)
		for i := range keys {
			keys[i] = fmt.Sprintf("user:%d", i)
		}
		modulo := byModulo(s, keys)
		onePoint := withOnePoint(s, keys, modulo)
		return handOver{withManyPoints(s, keys, onePoint).running, "Take bee out. Does one server get all its keys, or does each get some?", []string{
			"leave bee", "wait", "draw", "owner user:7",
		}}
	},
}

// A change is what adding the newcomer did.
type change struct {
	moved, needless int            // keys; the needless went from one old server to another
	from            map[string]int // keys that moved, by the server that they left
	busiest         int            // the most keys on one server afterwards
}

// compare takes each key's server, before and after.
func compare(before, after map[string]string) change {
	c, counts := change{from: map[string]int{}}, map[string]int{}
	for key, now := range after {
		counts[now]++
		c.busiest = max(c.busiest, counts[now])
		if was := before[key]; was != now {
			c.moved++
			c.from[was]++
			if now != newcomer {
				c.needless++
			}
		}
	}
	return c
}

func (c change) String() string {
	return fmt.Sprintf("[%d keys moved (%s); %d of them between the old servers]", c.moved, percent(c.moved), c.needless)
}

func percent(keys int) string { return fmt.Sprintf("%.0f%%", 100*float64(keys)/ringKeys) }

var quarters = []string{"about 25%", "about 50%", "about 75%", "nearly all"}

// inQuarters returns the one of quarters that is nearest to a number of keys.
func inQuarters(keys int) string { return quarters[max(1, (4*keys+ringKeys/2)/ringKeys)-1] }

func byModulo(s *stage, keys []string) change {
	s.step("Hash modulo the number of servers")
	s.say("The simplest rule takes the remainder. shardkv does not offer it, so we work it out.")
	p := s.predict("We go from hash mod 3 to hash mod 4. How many of the keys move?", quarters...)
	names := append(slices.Clone(ringServers), newcomer)
	before, after := map[string]string{}, map[string]string{}
	s.show("key     %20s  mod 3   mod 4", "hash")
	for i, key := range keys {
		hash := keyspace.Hash(key)
		before[key], after[key] = names[hash%3], names[hash%4]
		if i < 5 {
			s.show("%s  %20d  %d: %s  %d: %s", key, hash, hash%3, before[key], hash%4, after[key])
		}
	}
	c := compare(before, after)
	s.show("...\n%s", c)
	s.check(c.needless > c.moved/2, "most moves would be needless")
	p.turnedOut(inQuarters(c.moved))
	s.say("A new divisor changes most remainders. Most of that copying gains nothing.")
	return c
}

func withOnePoint(s *stage, keys []string, modulo change) change {
	s.step("Consistent hashing: a ring")
	s.say(`Bend the hashes into a circle, and hash each server's name to a point on it. A
		key belongs to the next point round. Here is a real cluster's ring, cut open:
		its right end joins its left.`)
	p := s.predict("Each server has one point. From how many servers will dog take keys?", "one", "two", "all three")
	_, c := growRing(s, 1, keys)
	s.check(c.needless == 0 && c.moved < modulo.moved && len(c.from) == 1, "keys would move from one server, to the new one")
	p.turnedOut("one")
	s.say(`dog's point split one arc, and no other key moved. But so few points fall
		unevenly: one server has %s of the keys, and dog relieved only %s.`, percent(c.busiest), strings.Join(slices.Sorted(maps.Keys(c.from)), ""))
	return c
}

func withManyPoints(s *stage, keys []string, onePoint change) *cluster {
	s.step("Virtual nodes")
	s.say(`Give each server %d points, called virtual nodes, and luck evens out. The arcs
		are now too thin to draw, so each column shows the owner of one spot.`, manyPoints)
	p := s.predict("How many of the keys move when dog joins this time?", quarters...)
	grown, c := growRing(s, manyPoints, keys)
	s.check(c.needless == 0 && len(c.from) == len(ringServers) && c.busiest < onePoint.busiest, "the shares would be more even")
	p.turnedOut(inQuarters(c.moved))
	s.say(`dog took a little from everyone, and the fullest server has %s. The price of
		hashing is order: neighbouring keys are scattered, so listing the keys
		with one prefix means asking every server.`, percent(c.busiest))
	return grown
}

// growRing adds the newcomer to a new cluster, and looks where the keys really went.
func growRing(s *stage, points int, keys []string) (*cluster, change) {
	c := s.startCluster(shardcontroller.Options{Placement: "hash", VirtualNodes: points}, ringServers...)
	c.settle()
	if s.ok(nil) {
		s.ok(c.running.Client.MultiPut(s.ctx, keys, keys))
	}
	before := c.drawRing()
	c.add(newcomer, server.Options{})
	s.show("[%s starts, and joins]", newcomer)
	c.run("wait")
	after := c.drawRing()
	s.check(len(before) == len(keys) && len(after) == len(keys), "no key would be lost")
	moved := compare(before, after)
	s.show("%s", moved)
	return c, moved
}

// drawRing returns the server of each key.
func (c *cluster) drawRing() map[string]string {
	c.drawKeys()
	servers := map[string]string{}
	if !c.ok(nil) {
		return servers
	}
	for _, m := range c.running.Members {
		for key := range m.Running().All() {
			servers[key] = m.Name
		}
	}
	return servers
}
