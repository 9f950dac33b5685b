package lesson

import (
	"io"
	"net/http"
	"strings"
	"time"

	"shardkv/client"
	"shardkv/internal/ctl/local"
	"shardkv/internal/gateway/router"
	"shardkv/shardcontroller"
)

var failover = Lesson{
	Name: "failover", Question: "What happens to my keys when their server dies?",
	read: "internal/rpc/call.go", toSee: "where a caller finds the new leader",
	script: func(s *stage) handOver {
		s.say("More machines mean more failures, and sharding alone keeps one copy of each key.")
		loseTheOnlyCopy(s)
		s.step("Three copies")
		s.say(`A disk would survive that crash, but its keys would be out of reach until the
			machine came back. So here the server ant is a group of three members, each with a
			copy on its own disk. They elect a leader, by the Raft protocol. It takes the writes,
			and says yes only when two of the three have them.`)
		c, dir := s.startDurable()
		c.addGroup(dir, "ant", 3)
		g := &group{cluster: c}
		g.run("move ant 0 Z")
		g.settle()
		g.awaitLeader()
		g.drawKeys()
		g.throughTheRouter()
		g.loseOne()
		g.loseTwo()
		return handOver{g.running, "Bring back one member. Is that enough, and is plum ripe or rotten?", []string{
			"restart " + g.lastKilled, "get plum", "draw", "status",
		}}
	},
}

func loseTheOnlyCopy(s *stage) {
	s.step("One copy")
	c := s.startCluster(shardcontroller.Options{}, "bee")
	c.run("move bee 0 Z")
	c.run("put plum green")
	p := s.predict("We kill bee, an ordinary server, and start it again. What does get plum print then?", "green", "no such key")
	c.run("kill bee")
	c.run("restart bee")
	c.expectError("get plum", client.ErrNotFound)
	p.turnedOut("no such key")
}

// A group is a cluster of one replicated server, behind a router.
type group struct {
	*cluster
	leader     *local.Member
	lastKilled string
	router     string // its address
}

func (g *group) throughTheRouter() {
	g.step("One address for everything")
	g.say(`An application should not need to know who leads. It speaks HTTP to a router,
		which finds the key's group and that group's leader.`)
	g.startRouter(waitTimeout)
	g.request(http.MethodPut, "plum", "green", http.StatusCreated)
	g.check(g.request(http.MethodGet, "plum", "", http.StatusOK) == "green", "the value would be stored")
}

func (g *group) loseOne() {
	g.step("The leader dies")
	g.say("Stop the leader with no warning, and at once ask for the key.")
	p := g.predict("What does the router answer?", "green, after a short wait", "no such key", "an error")
	g.killLeader()
	g.check(g.request(http.MethodGet, "plum", "", http.StatusOK) == "green", "the value would survive")
	g.request(http.MethodPut, "plum", "ripe", http.StatusNoContent)
	g.awaitLeader()
	g.drawKeys()
	p.turnedOut("green, after a short wait")
	g.say(`The request only waited. The other two noticed that their leader had gone and elected a new one,
		while the router kept trying. Any two members include one that has plum, and
		a member that lacks it cannot win that one's vote.`)
	g.say("No range moved: the table still says ant, whichever member answers.")
}

func (g *group) loseTwo() {
	const timeout = time.Second
	g.step("A second member dies")
	g.say(`Stop the new leader too, and one member is left.
		(We tell the router to give up after %.0f s.)`, timeout.Seconds())
	p := g.predict("The last member has plum too. What does it do with a write?", "it takes it", "it refuses it")
	g.startRouter(timeout)
	g.killLeader()
	g.request(http.MethodPut, "plum", "rotten", http.StatusServiceUnavailable)
	g.drawKeys()
	p.turnedOut("it refuses it")
	g.say(`The last member refuses. It cannot tell dead partners from a cut cable, and behind a cut
		cable the other two would be taking writes of their own. Only a majority may act,
		so three members survive one failure, and five survive two.`)
}

func (g *group) startRouter(timeout time.Duration) {
	if !g.ok(nil) {
		return
	}
	r, err := router.Start(router.Options{Listen: "0", Client: g.running.Client, Timeout: timeout})
	if err == nil {
		g.atEnd(r.Close)
		g.router = r.Addr()
	}
	g.ok(err)
}

// request shows an exchange with the router, and returns the answer's body.
func (g *group) request(method, key, value string, want int) string {
	path := "/v1/keys/" + key
	g.show("http> %s %s %s", method, path, value)
	request, err := http.NewRequestWithContext(g.ctx, method, "http://"+g.router+path, strings.NewReader(value))
	if !g.ok(err) {
		return ""
	}
	began := time.Now()
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		g.ok(err)
		return ""
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	g.ok(err)
	answer := response.Status
	if response.StatusCode == http.StatusOK {
		answer += ": " + string(body)
	}
	g.show("%-26s [%.3f s]", answer, time.Since(began).Seconds())
	g.check(response.StatusCode == want, "the answer would be "+http.StatusText(want))
	return string(body)
}

func (g *group) awaitLeader() {
	g.await("a living member would lead", func() bool {
		status, err := g.running.Client.Status(g.ctx)
		for _, m := range g.running.Members {
			if g.ok(err) && m.Running() != nil && m.Addr() == status.Servers[0].Leader {
				g.leader = m
			}
		}
		return g.leader != nil
	})
}

func (g *group) killLeader() {
	g.leader = nil // It may have changed while the lesson was being read.
	g.awaitLeader()
	if g.ok(nil) && g.ok(g.leader.Close()) {
		g.show("[%s dies]", g.leader.Name)
		g.lastKilled, g.leader = g.leader.Name, nil
	}
}
