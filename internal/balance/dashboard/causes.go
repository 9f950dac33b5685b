package dashboard

import (
	"slices"
	"strings"
	"time"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

// A move does not say why it happens: a server starts one whenever it holds what
// another owns. So its reason is found among the things that changed the owner.

const maxCauses = 100

// A cause is something that gave ranges to another owner. An empty field stands for any.
type cause struct {
	route
	spans  []keyspace.Span
	onRing bool // it moves nothing unless the placement is by hash
	at     time.Time
	text   string
}

// causeOf returns a cause with no text if request changes no owner.
func causeOf(request protocol.Message) cause {
	switch r := request.(type) {
	case *protocol.Move:
		return cause{route: route{to: r.Server}, spans: r.Spans, text: "an operator ran move"}
	case *protocol.Balance:
		return cause{text: "an operator ran balance"}
	case *protocol.Leave:
		return cause{route: route{from: r.Server}, text: r.Server + " is leaving"}
	case *protocol.Join:
		return cause{route: route{to: r.Server}, onRing: true, text: r.Server + " joined the ring"}
	case *protocol.Register:
		return cause{route: route{to: r.Sender.Group.Name}, onRing: true, text: r.Sender.Group.Name + " joined the ring"}
	}
	return cause{}
}

func (j *journal) noteCause(c cause) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.causes = append(j.causes[max(0, len(j.causes)+1-maxCauses):], c)
}

// allCauses returns the operators' and the balancer's, the newest first.
func (j *journal) allCauses() []cause {
	j.mu.Lock()
	causes := slices.Clone(j.causes)
	j.mu.Unlock()
	if j.decisions != nil {
		for _, d := range j.decisions() {
			if d.Step.From != d.Step.To { // Otherwise it changed no owner.
				causes = append(causes, cause{route: route{to: d.Step.To}, spans: d.Step.Spans, at: d.At, text: d.Step.Reason})
			}
		}
	}
	slices.SortStableFunc(causes, func(a, b cause) int { return b.at.Compare(a.at) })
	return causes
}

// explain returns why spans went along a route at some time. One move may carry
// the spans of several causes, and each span has only its newest.
func explain(causes []cause, placement keyspace.Placement, way route, spans []keyspace.Span, at time.Time) string {
	var reasons []string
	unexplained := keyspace.SetOf(spans)
	for _, c := range causes {
		elsewhere := c.from != "" && c.from != way.from || c.to != "" && c.to != way.to
		if elsewhere || c.at.After(at) || c.onRing && placement != keyspace.ByHash {
			continue
		}
		if c.spans == nil {
			c.spans = []keyspace.Span{{}}
		}
		if slices.ContainsFunc(c.spans, unexplained.Overlaps) && !slices.Contains(reasons, c.text) {
			reasons = append(reasons, c.text)
		}
		for _, span := range c.spans {
			unexplained.Delete(span)
		}
	}
	return sentence(strings.Join(reasons, "; "))
}
