package lesson

import (
	"fmt"
	"strings"
	"time"

	"shardkv/client"
	"shardkv/internal/protocol"
	"shardkv/server"
	"shardkv/shardcontroller"
)

var move = Lesson{
	Name: "move", Question: "How do keys change servers while people are writing to them?",
	read: "server/handoff_send.go", toSee: "where handOff takes these phases in turn",
	script: func(s *stage) handOver {
		s.say(`Copying a range takes time, and the writers will not stop for it. A plain copy
			would lose their writes, as the lesson lost-write showed. We will move
			M to Z from ant to bee, stop the move in each phase by delaying a message, and
			write to the range while it stands still.`)
		m := newHeldMove(s)
		m.run("move ant 0 Z")
		m.run("multiput fig 1 plum 1 yuzu 1")
		m.settle()
		m.drawKeys()
		s.inOneGo(func() {
			m.copyPhase()
			m.commitPhase(m.freezePhase())
		})
		m.atFullSpeed()
		return handOver{m.running, "Hold a move yourself: kill its receiver first, which loses that server's own keys, and see who answers meanwhile.", []string{
			"kill ant", "move ant M Z", "draw", "get plum", "restart ant", "wait", "draw",
		}}
	},
}

// A heldMove is a cluster whose first move, to bee, stops at two gates.
type heldMove struct {
	*cluster
	chunks  *gate[*protocol.Chunk]
	commits *gate[*protocol.Commit]
	writes  *gate[*protocol.Write] // ant's, always open
	other   *prompt
}

func newHeldMove(s *stage) *heldMove {
	m := &heldMove{chunks: newGate[*protocol.Chunk](), commits: newGate[*protocol.Commit](), writes: newGate[*protocol.Write]()}
	m.writes.open()
	m.cluster = s.startCluster(shardcontroller.Options{Around: m.commits.middleware})
	m.add("ant", server.Options{Around: m.writes.middleware})
	m.add("bee", server.Options{Around: m.chunks.middleware})
	m.other = m.dial(s, "client 2")
	return m
}

// expectChunk shows the latest chunk to have reached bee's gate.
func (s *stage) expectChunk(g *gate[*protocol.Chunk], want string) {
	var parts []string
	if chunks := g.arrived.all(); len(chunks) > 0 {
		latest := chunks[len(chunks)-1]
		for _, item := range latest.Rows {
			parts = append(parts, item.Key+"="+item.Value)
		}
		for _, key := range latest.Deleted {
			parts = append(parts, key.Key+" is deleted")
		}
	}
	sent := strings.Join(parts, ", ")
	s.show("[ant sends bee: %s]", sent)
	s.check(sent == want, "ant would send "+want)
}

func (m *heldMove) copyPhase() {
	m.step("Phase 1: copy, and go on serving")
	m.run("move bee M Z")
	m.await("ant would begin to copy", m.chunks.reached)
	m.expectChunk(m.chunks, "plum=1, yuzu=1")
	m.say("While that copy is on its way, change both keys.")
	p := m.predict("The range is in the middle of a move. What happens to these writes?", "ant applies them", "bee applies them", "they wait for the move")
	earlier := len(m.writes.arrived.all())
	m.run("append plum 2")
	m.run("delete yuzu")
	m.check(len(m.writes.arrived.all()) >= earlier+2, "both writes would go to ant")
	m.drawKeys()
	p.turnedOut("ant applies them")
	m.say(`bee is the owner (o): the range ought to be there. But ant is still the holder
		(h): it has the data, so it answers. The copy is out of date before it arrives,
		and ant notes which keys have changed.`)
}

// freezePhase returns the outcome of a write that is still waiting.
func (m *heldMove) freezePhase() <-chan error {
	const watched = 200 * time.Millisecond
	m.step("Phase 2: freeze, and send what changed")
	m.say(`ant could chase changes for ever. So once few are left, it stops answering for
		this range, and sends the last of them.`)
	m.chunks.open()
	m.await("ant would ask to commit", m.commits.reached)
	m.expectChunk(m.chunks, "plum=12, yuzu is deleted")
	m.say("The two copies now match, and another write arrives.")
	p := m.predict("What happens to it?", "ant applies it", "it waits", "it fails")
	earlier := len(m.writes.arrived.all())
	outcome := m.other.begin("append plum 3")
	m.await("the write would reach ant", func() bool { return len(m.writes.arrived.all()) > earlier })
	m.sleep(watched)
	m.check(len(outcome) == 0, "a write to a frozen range would wait")
	m.show("[no answer after %d ms]", watched.Milliseconds())
	m.expect("get fig", "Got value: 1")
	p.turnedOut("it waits")
	m.say("The write waits. fig is outside the range, and is served as usual.")
	return outcome
}

func (m *heldMove) commitPhase(outcome <-chan error) {
	m.step("Phase 3: commit")
	m.say(`ant asks the controller to make bee the holder. That one edit is the instant of
		the move. ant then turns the waiting write away, and its client tries bee.`)
	p := m.predict("plum was 1. We appended 2 during the copy, and 3 during the freeze. What is it now?", "12", "13", "123")
	m.commits.open()
	m.await("the waiting write would end", func() bool { return len(outcome) > 0 })
	if m.ok(nil) && m.ok(<-outcome) {
		m.show("[client 2's append succeeds]")
	}
	m.expect("get plum", "Got value: 123")
	m.expectError("get yuzu", client.ErrNotFound)
	m.settle()
	m.drawKeys()
	p.turnedOut("123")
	m.say("plum has the writes from before, during and after the copy. yuzu stayed deleted.")
}

func (m *heldMove) atFullSpeed() {
	const moves = 10
	m.step("At full speed")
	m.say("Now delay nothing. Append to one key without pause, while its range moves %d times.", moves)
	appends, slowest := 0, time.Duration(0)
	for i := 0; i < moves && m.ok(nil); i++ {
		to := []string{"ant", "bee"}[i%2]
		_, err := m.exec(fmt.Sprintf("move %s M Z", to))
		m.ok(err)
		m.await("the range would reach "+to, func() bool {
			for until := time.Now().Add(poll); time.Now().Before(until) && m.ok(nil); appends++ {
				began := time.Now()
				m.ok(m.running.Client.Append(m.ctx, "tally", "x"))
				slowest = max(slowest, time.Since(began))
			}
			holder, _ := m.survey(m.running).Holders.At("TALLY")
			return holder == to
		})
	}
	if !m.ok(nil) {
		return
	}
	tally, err := m.running.Client.Get(m.ctx, "tally")
	m.ok(err)
	m.show("[%d appends succeeded, and the value has %d]", appends, len(tally))
	m.show("[the slowest took %.1f ms]", slowest.Seconds()*1000)
	m.check(len(tally) == appends, "every append would count once")
	m.say(`The long part of a move, the copy, stops nobody. Writers wait only through the
		freeze, which carries just the last changes, however large the range is.`)
}
