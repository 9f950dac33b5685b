package lesson

import (
	"io"
	"net/http"
	"strings"
	"time"

	"shardkv/internal/gateway/router"
)

var failover = Lesson{
	Name: "failover", Question: "What happens to my keys when their server dies?",
	read: "internal/rpc/call.go", toSee: "where a caller finds the new leader",
	script: func(s *stage) {
		s.say(`More machines mean more failures, and sharding alone keeps one copy of each key.
			So here the server ant is a group of three members, each with a copy on its own
			disk. They elect a leader, by the Raft protocol. It takes the writes, and says
			yes only when two of the three have them.`)
		c, dir := s.startDurable()
		g := &group{cluster: c, members: c.addGroup(dir, "ant", 3)}
		g.run("move ant 0 Z")
		g.settle()
		g.awaitLeader()
		g.drawMembers()
		g.throughTheRouter()
		g.loseOne()
		g.loseTwo()
	},
}

// A group is a cluster of one replicated server, behind a router.
type group struct {
	*cluster
	members []*member
	leader  *member
	router  string // its address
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
	g.say("Stop the leader with no warning, and at once ask for the key. Will that fail?")
	g.killLeader()
	g.check(g.request(http.MethodGet, "plum", "", http.StatusOK) == "green", "the value would survive")
	g.request(http.MethodPut, "plum", "ripe", http.StatusNoContent)
	g.awaitLeader()
	g.drawMembers()
	g.say(`No, it only waited. The other two noticed that their leader had gone and elected a new one,
		while the router kept trying. Any two members include one that has plum, and
		a member that lacks it cannot win that one's vote.`)
	g.say("No range moved: the table still says ant, whichever member answers.")
}

func (g *group) loseTwo() {
	const timeout = time.Second
	g.step("A second member dies")
	g.say(`Stop the new leader too, and one member is left. Should it carry on alone?
		(We tell the router to give up after %.0f s.)`, timeout.Seconds())
	g.startRouter(timeout)
	g.killLeader()
	g.request(http.MethodPut, "plum", "rotten", http.StatusServiceUnavailable)
	g.drawMembers()
	g.say(`It refuses. It cannot tell dead partners from a cut cable, and behind a cut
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
		for _, m := range g.members {
			if g.ok(err) && !m.dead && m.address == status.Servers[0].Leader {
				g.leader = m
			}
		}
		return g.leader != nil
	})
}

func (g *group) killLeader() {
	g.leader = nil // It may have changed while the lesson was being read.
	g.awaitLeader()
	if g.ok(nil) && g.ok(g.leader.kill()) {
		g.show("[%s dies]", g.leader.name)
		g.leader.dead, g.leader = true, nil
	}
}

func (g *group) drawMembers() {
	rows, held := []row{{strip: alphabet}}, letterStrip(g.survey(g.running), "ant")
	for _, m := range g.members {
		switch {
		case m.dead:
			rows = append(rows, row{m.name, strings.ReplaceAll(held, "#", "x"), "dead"})
		case m == g.leader:
			rows = append(rows, row{m.name, held, "leader"})
		default:
			rows = append(rows, row{m.name, held, ""})
		}
	}
	g.draw(rows...)
}
