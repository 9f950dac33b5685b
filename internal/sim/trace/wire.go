package trace

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/sim/simnet"
)

// This file finds in the messages of a run what happened to one key. It reads
// nothing but messages, so it works for any server that speaks the protocol.

// A sighting is the sending or the arrival of a packet.
type sighting struct {
	simnet.Packet
	at      time.Duration
	arrival bool
}

// Sent and Arrived make a Journal a simnet.Watcher.
func (j *Journal) Sent(packet simnet.Packet) {
	if IsRoutine(packet) {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.sightings = append(j.sightings, sighting{Packet: withoutBulk(packet), at: j.tick()})
	j.inFlight = append(slices.DeleteFunc(j.inFlight, simnet.Packet.Broken), packet)
}

// Arrived notes the messages of moves. The calls are noted by their callers.
func (j *Journal) Arrived(packet simnet.Packet) {
	if IsRoutine(packet) {
		return
	}
	j.mu.Lock()
	j.sightings = append(j.sightings, sighting{Packet: withoutBulk(packet), at: j.tick(), arrival: true})
	j.inFlight = slices.DeleteFunc(j.inFlight, func(other simnet.Packet) bool { return other == packet })
	j.mu.Unlock()
	if j.NotesCallMessages || !isCall(packet) {
		m := Describe(packet)
		j.add(Entry{Host: m.From, To: m.To, Event: "message", Text: m.Text})
	}
}

// withoutBulk drops the long values with which a test fills a link, so that a
// run does not keep them all.
func withoutBulk(packet simnet.Packet) simnet.Packet {
	isBulk := func(value string) bool { return len(value) >= 1024 }
	kept := simnet.Packet{From: packet.From, To: packet.To, Request: packet.Request, Reply: packet.Reply}
	switch r := packet.Request.(type) {
	case *protocol.Chunk:
		light := *r
		light.Rows = nil
		for _, row := range r.Rows {
			if !isBulk(row.Value) {
				light.Rows = append(light.Rows, protocol.Row{Key: strings.Clone(row.Key), Value: strings.Clone(row.Value)})
			}
		}
		kept.Request = &light
	case *protocol.Write:
		if slices.ContainsFunc(r.Values, isBulk) {
			kept.Request = nil
		}
	}
	return kept
}

// A wire is what the messages of a run say about one key.
type wire struct {
	key     string
	moves   []moveEvent
	others  []Entry // what the extension tells
	answers map[call][]answer
}

// A moveEvent is a step of a move of the key.
type moveEvent struct {
	Entry
	move uint64
	// stage says how far the move has come, as in "after move 7's last chunk". It is
	// empty where the host has heard that the move is over.
	stage string
}

// An answer is a server's reply to a call. A write that is sent again has several.
type answer struct {
	server     string
	at         time.Duration
	arrived    bool
	fromRecord bool
	tooLate    bool // The server refused it, as a copy of an old write.
}

func (j *Journal) wireOf(key string, calls []call) *wire {
	j.mu.Lock()
	sightings := slices.Clone(j.sightings)
	j.mu.Unlock()
	w := &wire{key: key, moves: moveEvents(key, sightings), answers: answers(key, calls, sightings)}
	for _, s := range sightings {
		if extension == nil || s.Reply == nil || s.arrival {
			continue
		}
		if text := extension.tell(key, s); text != "" {
			w.others = append(w.others, Entry{At: s.at, Host: s.From, Event: "answer", Text: text})
		}
	}
	return w
}

func moveEvents(key string, sightings []sighting) (events []moveEvent) {
	var placed string
	moves, committed := map[uint64]protocol.OpenMove{}, committedMoves(sightings)
	newest := map[string]uint64{}   // by host; a server ignores an older config
	seesOpen := map[string]uint64{} // by host; a key is in one move at a time
	for _, s := range sightings {
		add := func(host string, move uint64, stage, text string) {
			isRetry := len(events) > 0 && events[len(events)-1].Host == host && events[len(events)-1].Text == text
			if !isRetry {
				events = append(events, moveEvent{Entry{At: s.at, Host: host, Event: "move", Text: text}, move, stage})
			}
		}
		_, agreed := s.Reply.(*protocol.Changed)
		switch r := s.Request.(type) {
		case *protocol.Poll:
			config, isConfig := s.Reply.(*protocol.Assignment)
			if !isConfig || !s.arrival || config.Version.Number < newest[s.To] {
				continue
			}
			newest[s.To] = config.Version.Number
			placed = config.Placement.Place(key)
			open := moveOf(placed, config)
			if ended := seesOpen[s.To]; ended != 0 && ended != open.ID {
				outcome := "was aborted"
				if committed[ended] {
					outcome = "has committed"
				}
				add(s.To, ended, "", fmt.Sprintf("hears that move %d %s", ended, outcome))
			}
			seesOpen[s.To] = open.ID
			if open.ID != 0 && moves[open.ID].ID == 0 {
				moves[open.ID] = open
				add(s.To, open.ID, fmt.Sprintf("during move %d's copy", open.ID),
					fmt.Sprintf("hears that move %d is open: %s is to go from %s to %s", open.ID, key, hostOf(open.From.Name), hostOf(open.To.Name)))
			}
		case *protocol.Chunk:
			if moves[r.Move].ID == 0 || s.Reply != nil || s.arrival {
				continue
			}
			content, hasKey := contentOf(r, key, placed)
			if r.Last {
				add(s.From, r.Move, fmt.Sprintf("after move %d's last chunk", r.Move), fmt.Sprintf("sends move %d's last chunk, %s", r.Move, content))
			} else if hasKey {
				add(s.From, r.Move, fmt.Sprintf("after move %d had sent %s", r.Move, key), fmt.Sprintf("sends move %d's chunk %d, %s", r.Move, r.Tally.Chunks, content))
			}
		case *protocol.Commit:
			if move := moves[r.Move]; move.ID != 0 && agreed && !s.arrival {
				add(s.From, move.ID, fmt.Sprintf("after move %d had committed", move.ID), fmt.Sprintf("commits move %d: %s now holds %s", move.ID, hostOf(move.To.Name), key))
			}
		}
	}
	return events
}

// committedMoves does not rely on the reply to a commit alone, since a broken connection
// keeps that from being sent. A holding's epoch is the ID of the move that brought it.
func committedMoves(sightings []sighting) map[uint64]bool {
	committed := map[uint64]bool{}
	for _, s := range sightings {
		switch reply := s.Reply.(type) {
		case *protocol.Changed:
			if commit, isCommit := s.Request.(*protocol.Commit); isCommit {
				committed[commit.Move] = true
			}
		case *protocol.Assignment:
			for _, holding := range reply.Holdings {
				if !holding.Granted {
					committed[holding.Epoch] = true
				}
			}
		}
	}
	return committed
}

// moveOf returns the open move that has a key, or the zero move.
func moveOf(placed string, config *protocol.Assignment) protocol.OpenMove {
	for _, move := range config.Moves {
		if slices.ContainsFunc(move.Spans, func(span keyspace.Span) bool { return span.Contains(placed) }) {
			return move
		}
	}
	return protocol.OpenMove{}
}

func contentOf(chunk *protocol.Chunk, key, placed string) (content string, hasKey bool) {
	for _, row := range chunk.Rows {
		if row.ID() == (protocol.RowID{Key: placed}) {
			return fmt.Sprintf("with %s=%s", key, shorten(row.Value)), true
		}
	}
	if slices.Contains(chunk.Deleted, protocol.RowID{Key: placed}) {
		return "with the deletion of " + key, true
	}
	return "without " + key, false
}

// answers gives each reply about the key to the latest call that could have asked for it.
func answers(key string, calls []call, sightings []sighting) map[call][]answer {
	arrived := map[*protocol.Results]bool{}
	for _, s := range sightings {
		if reply, isAnswer := s.Reply.(*protocol.Results); isAnswer {
			arrived[reply] = s.arrival
		}
	}
	found := map[call][]answer{}
	for _, s := range sightings {
		reply, isAnswer := s.Reply.(*protocol.Results)
		refusal, _ := s.Reply.(*protocol.Refusal)
		_, isWrite := s.Request.(*protocol.Write)
		tooLate := isWrite && refusal != nil && refusal.Code == protocol.Invalid
		if s.arrival || (!isAnswer && !tooLate) {
			continue
		}
		for _, c := range slices.Backward(calls) {
			isTheirs := s.To == c.host || s.To == CopyHost
			isOver := c.verb == get && c.end < s.at
			if isTheirs && c.start < s.at && !isOver && c.isAnsweredBy(s.Request, reply) {
				found[c] = append(found[c], answer{s.From, s.at, arrived[reply], isAnswer && reply.Replay != protocol.FirstTime, tooLate})
				break
			}
		}
	}
	return found
}

// CopyHost is the host that sends a request again, as a network that repeats messages would.
const CopyHost = "network"

func (c call) isAnsweredBy(request protocol.Message, reply *protocol.Results) bool {
	switch r := request.(type) {
	case *protocol.Read:
		i := slices.Index(r.Keys, c.key)
		return c.verb == get && i >= 0 && i < len(reply.Results) && c.saw == cell{reply.Results[i].Found, reply.Results[i].Value}
	case *protocol.Write:
		for i, key := range r.Keys {
			sameVerb := verbOf(r.Op) == c.verb || (r.Condition != nil && c.verb == swap)
			if key == c.key && r.Values[i] == c.value && sameVerb {
				return true
			}
		}
	}
	return false
}

// accepted returns the answer that the caller acted on, or the zero answer.
func (w *wire) accepted(c call) (last answer) {
	for _, a := range w.answers[c] {
		if a.arrived && a.at < c.end && !c.unknown {
			last = a
		}
	}
	return last
}

// applications returns the times of the answers to a write that did not come from a record.
func (w *wire) applications(write call) (times []time.Duration) {
	for _, a := range w.answers[write] {
		if !a.fromRecord && !a.tooLate {
			times = append(times, a.at)
		}
	}
	return times
}

// phrase says how a call ended, at which server, and how far a move had come there.
func (w *wire) phrase(c call) string {
	a := w.accepted(c)
	if a.server == "" {
		return c.String()
	}
	text := fmt.Sprintf("%v by %s at %.3f s", c, a.server, a.at.Seconds())
	if c.returnsValue() {
		text = fmt.Sprintf("%s at %s returned %v", c.request(), a.server, c.saw)
	}
	if stage := w.stageAt(a); stage != "" {
		text += ", " + stage
	}
	return text
}

func (w *wire) stageAt(a answer) (stage string) {
	over := map[uint64]bool{}
	for _, e := range w.moves {
		switch {
		case e.At > a.at:
			return stage
		case e.stage == "" && e.Host == a.server:
			stage, over[e.move] = "", true
		case e.stage != "" && !over[e.move]:
			stage = e.stage
		}
	}
	return stage
}

// story tells some calls, with each move of the key that overlaps the given time.
func (w *wire) story(calls []call, from, to time.Duration) (story []Entry) {
	for _, c := range calls {
		story = append(story, w.tell(c, to)...)
	}
	overlaps, over := map[uint64]bool{}, map[uint64]bool{}
	for _, e := range w.moves {
		over[e.move] = over[e.move] || e.stage == ""
		overlaps[e.move] = e.At >= from || !over[e.move]
	}
	var steps []Entry
	for _, e := range w.moves {
		if overlaps[e.move] && e.At <= to {
			steps = append(steps, e.Entry)
		}
	}
	for _, e := range w.others {
		if from <= e.At && e.At <= to {
			story = append(story, e)
		}
	}
	const atEachEnd = 7
	if skipped := len(steps) - 2*atEachEnd; skipped > 1 {
		gap := Entry{At: steps[atEachEnd].At, Event: "move", Text: fmt.Sprintf("(%d more steps of moves)", skipped)}
		steps = slices.Replace(steps, atEachEnd, atEachEnd+skipped, gap)
	}
	story = append(story, steps...)
	slices.SortStableFunc(story, func(a, b Entry) int { return int(a.At - b.At) })
	return story
}

// tell returns a line for each time that a server answered a call.
func (w *wire) tell(c call, until time.Duration) (told []Entry) {
	accepted := w.accepted(c)
	for i, a := range w.answers[c] {
		var text string
		switch {
		case a.at > until || (c.verb == get && a != accepted):
			continue
		case c.verb == get:
			text = fmt.Sprintf("answers %s with %v", c.request(), c.saw)
		case a.tooLate:
			text = "refuses a late copy of " + c.request()
		case a.fromRecord:
			text = fmt.Sprintf("has a record of %s, and answers from that", c.request())
		case c.refused:
			text = "refuses " + c.request()
		case i > 0:
			text = fmt.Sprintf("applies %s again", c.request())
		default:
			text = "applies " + c.request()
		}
		if !a.arrived && !a.tooLate {
			text += ", but the reply does not arrive"
		}
		told = append(told, Entry{At: a.at, Host: a.server, Event: "answer", Text: text})
	}
	if c.unknown {
		return append(told, Entry{At: c.start, Host: c.host, Event: "call", Text: fmt.Sprintf("sends %s, and has no answer", c.request())})
	}
	return append(told, Entry{At: c.end, Host: c.host, Event: "call", Text: c.String()})
}
