package shardcontroller

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/common"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

const characters = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"

var modelNames = []string{"a", "b", "c", "d"}

func TestRandomHistoriesKeepTheInvariantsAndAgreeWithAModel(t *testing.T) {
	succeeded, refused := map[string]int{}, map[string]int{}
	for seed := range uint64(30) {
		s, random := newFixture(t).state, rand.New(rand.NewPCG(seed, 0))
		m := model{joined: map[string]bool{}}
		before := viewOf(s)
		for step := range 250 {
			command := randomCommand(random, before)
			kind := fmt.Sprintf("%T", command)
			where := fmt.Sprintf("seed %d, step %d: %s", seed, step, kind)
			allowed, predicted := m.allows(command)
			_, err := s.Apply(command)
			after := viewOf(s)
			require.True(t, !predicted || allowed == (err == nil), "%s: %v", where, err)
			if err != nil {
				refused[kind]++
				require.True(t, before.same(after), "%s was refused, and changed something", where)
				continue
			}
			succeeded[kind]++
			m.apply(command, before)
			require.Equal(t, before.config.Version.Number+1, after.config.Version.Number, where)
			require.NoError(t, checkInvariants(s, before), where)
			require.Equal(t, m, modelOf(after.config), where)
			before = after
		}
	}
	t.Log("succeeded:", succeeded)
	assert.ElementsMatch(t, slices.Collect(maps.Keys(succeeded)), slices.Collect(maps.Keys(refused)), "some command went only one way")
	assert.Greater(t, succeeded["*protocol.Commit"], 50)
}

// randomCommand returns a command that is usually sensible, and sometimes stale or wrong.
func randomCommand(random *rand.Rand, v view) protocol.Message {
	name, other := modelNames[random.IntN(len(modelNames))], modelNames[random.IntN(len(modelNames))]
	owing := slices.DeleteFunc(slices.Clone(modelNames), func(name string) bool { return len(v.parts[name].Owed) == 0 })
	if len(owing) > 0 && random.IntN(2) == 0 {
		name = owing[random.IntN(len(owing))] // or few moves would get as far as a Commit
	}
	sender, part := process(name, v.servers[name].ID), v.parts[name]
	if sender.Group.ID == 0 || random.IntN(10) == 0 {
		sender.Group.ID = random.Uint64() | 1
	}
	if len(part.Owed) > 0 && random.IntN(4) > 0 {
		other = part.Owed[random.IntN(len(part.Owed))]
	}
	move := random.Uint64N(v.config.Version.Number + 1)
	if len(part.Moves) > 0 {
		move = part.Moves[random.IntN(len(part.Moves))].ID
	}
	choices := []struct {
		weight  int
		command protocol.Message
	}{
		{2, &protocol.Join{Server: name}},
		{3, &protocol.Leave{Server: name}},
		{1, &protocol.Leave{Server: name, ID: sender.Group.ID, Successor: other}},
		{1, &protocol.Leave{Server: name, Force: true}},
		{8, &protocol.Move{Server: modelNames[random.IntN(len(modelNames))], Spans: randomSpans(random)}},
		{1, &protocol.Balance{}},
		{8, &protocol.Register{Sender: sender, AsOf: random.Uint64N(2 * v.config.Version.Number)}},
		{1, &protocol.Recognize{Sender: sender}},
		{12, &protocol.Grant{Group: sender.Group}},
		{16, &protocol.Begin{Sender: sender, To: other}},
		{12, &protocol.Commit{Sender: sender, Move: move}},
		{2, &protocol.Abort{Sender: sender, Move: move}},
		{1, &protocol.Quit{Sender: sender, Keys: random.Uint64N(2)}},
		{2, &protocol.Redirect{Server: name, Successor: modelNames[random.IntN(len(modelNames))], Down: []string{other, ""}}},
		{1, &protocol.RecordLoss{Server: name, Lost: part.Holdings}},
		{6, &protocol.Retire{Server: name}},
	}
	var lots []protocol.Message
	for _, choice := range choices {
		lots = append(lots, slices.Repeat([]protocol.Message{choice.command}, choice.weight)...)
	}
	return lots[random.IntN(len(lots))]
}

var characterSpans = evenSpans(len(characters))

func randomSpans(random *rand.Rand) (spans []keyspace.Span) {
	for range []int{0, 1, 1, 1, 2, 2, 3}[random.IntN(7)] {
		first := random.IntN(len(characters))
		last := min(first+random.IntN(12), len(characters)-1)
		spans = append(spans, keyspace.Span{Start: characterSpans[first].Start, End: characterSpans[last].End})
	}
	return spans
}

// A model is a config told naively: who has each first character.
type model struct {
	joined          map[string]bool
	owners, holders [len(characters)]string
}

func modelOf(config *protocol.Config) model {
	m := model{joined: map[string]bool{}}
	for _, group := range config.Groups[:config.Joined] {
		m.joined[group.Name] = true
	}
	for _, a := range config.Shards {
		paint(&m.owners, config.Groups[a.Group].Name, a.Span)
	}
	for _, a := range config.Holdings {
		paint(&m.holders, config.Groups[a.Group].Name, a.Span)
	}
	return m
}

func charactersIn(spans ...keyspace.Span) (indexes []int) {
	for _, span := range spans {
		for i := range characters {
			if c := characters[i : i+1]; span.Start <= c && (span.End == "" || c < span.End) {
				indexes = append(indexes, i)
			}
		}
	}
	return indexes
}

func paint(cells *[len(characters)]string, name string, spans ...keyspace.Span) {
	for _, i := range charactersIn(spans...) {
		cells[i] = name
	}
}

// allows predicts whether an operator's command succeeds.
func (m *model) allows(command protocol.Message) (allowed, predicted bool) {
	switch c := command.(type) {
	case *protocol.Join:
		return !m.joined[c.Server], true
	case *protocol.Leave:
		return m.joined[c.Server], c.ID == 0 && !c.Force
	case *protocol.Balance:
		return len(m.joined) > 0, true
	case *protocol.Move:
		covered := charactersIn(c.Spans...)
		slices.Sort(covered)
		return m.joined[c.Server] && len(covered) > 0 && len(slices.Compact(covered)) == len(covered), true
	}
	return false, false
}

// apply follows a command that succeeded.
func (m *model) apply(command protocol.Message, before view) {
	switch c := command.(type) {
	case *protocol.Join:
		m.joined[c.Server] = true
	case *protocol.Register:
		m.joined[c.Sender.Group.Name] = true
	case *protocol.Leave:
		if c.ID == 0 || c.ID == before.servers[c.Server].ID {
			m.leave(c.Server, c.Successor, c.Force)
		}
	case *protocol.Quit:
		m.leave(c.Sender.Group.Name, "", true)
	case *protocol.Move:
		paint(&m.owners, c.Server, c.Spans...)
	case *protocol.Balance:
		names := slices.Sorted(maps.Keys(m.joined))
		for i, c := range strings.Split(characters, "") {
			m.owners[i] = names[slices.IndexFunc(common.SplitInto(len(names)), func(s common.Shard) bool { return s.Contains(c) })]
		}
	case *protocol.Grant:
		for i, owner := range m.owners {
			if owner == c.Group.Name && m.holders[i] == "" {
				m.holders[i] = owner
			}
		}
	case *protocol.Commit:
		for _, move := range before.parts[c.Sender.Group.Name].Moves {
			if move.ID == c.Move {
				paint(&m.holders, move.To.Name, move.Spans...)
			}
		}
	case *protocol.Redirect:
		for i, holder := range m.holders {
			if holder == c.Server && slices.Contains(c.Down, m.owners[i]) {
				m.owners[i] = c.Successor
			}
		}
	}
}

func (m *model) leave(name, successor string, dataIsGone bool) {
	delete(m.joined, name)
	if !m.joined[successor] {
		successor = append(slices.Sorted(maps.Keys(m.joined)), "")[0]
	}
	for i := range characters {
		if m.owners[i] == name {
			m.owners[i] = successor
		}
		if m.holders[i] == name && dataIsGone {
			m.holders[i] = ""
		}
	}
}
