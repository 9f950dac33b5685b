package dashboard

import (
	"testing"

	"github.com/stretchr/testify/require"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

const moveID = 5

// stageMove has a hold what b owns.
func stageMove(t *testing.T) *stage {
	s := newStage(t, "a", "b")
	s.survey.Config.Version.LeaderTerm = 1
	s.survey.Config.Shards = []protocol.GroupSpan{assign("A", "H", 1)}
	s.survey.Config.Holdings = []protocol.GroupSpan{assign("A", "H", 0)}
	return s
}

func (s *stage) begin(id uint64) {
	config := s.survey.Config
	open := protocol.OpenMove{ID: id, From: config.Groups[0], To: config.Groups[1], Spans: []keyspace.Span{config.Shards[0].Span}}
	s.pass(&protocol.Begin{Sender: protocol.Sender{Group: open.From, Version: config.Version}, To: open.To.Name}, &protocol.Changed{Number: id})
	s.pass(&protocol.Poll{}, &protocol.Assignment{Version: config.Version, Moves: []protocol.OpenMove{open}})
	s.survey.Status.Number, s.survey.Status.Moves = id, []protocol.MoveStatus{{Move: open}}
}

func (s *stage) phases() (phases []phase) {
	for _, m := range s.look().Moves.Items {
		require.Equal(s.t, []string{"[A, G]", "a", "b"}, []string{m.Spans, m.From.Name, m.To.Name})
		phases = append(phases, m.Phase)
	}
	return phases
}

func TestPhases(t *testing.T) {
	commit, abort, done := &protocol.Commit{Move: moveID}, &protocol.Abort{Move: moveID}, &protocol.Changed{}
	end := func(s *stage) { s.survey.Status.Moves = nil }
	for name, test := range map[string]struct {
		then func(*stage)
		want []phase
	}{
		"open":                         {func(*stage) {}, []phase{copying}},
		"newer than the snapshot":      {func(s *stage) { end(s); s.survey.Status.Number-- }, []phase{copying}},
		"begun under another leader":   {func(s *stage) { s.journal.entries, s.survey.Status.Moves[0].Frozen = nil, true }, []phase{frozen}},
		"reported frozen":              {func(s *stage) { s.pass(&protocol.Poll{Sent: []protocol.Progress{{Move: moveID, Frozen: true}}}, done) }, []phase{frozen}},
		"committed since the snapshot": {func(s *stage) { s.pass(commit, done) }, []phase{committed}},
		"aborted by its sender":        {func(s *stage) { s.pass(abort, done); end(s) }, []phase{waiting, aborted}},
		"aborted by the controller":    {end, []phase{waiting, aborted}},
		"ended under another leader":   {func(s *stage) { end(s); s.survey.Config.Version.LeaderTerm++ }, []phase{waiting, closed}},
		"a commit with no clear answer": {func(s *stage) {
			s.refusal = protocol.Refuse(protocol.Uncertain, "no quorum")
			s.pass(commit, nil)
			s.refusal = nil
			end(s)
		}, []phase{waiting, closed}},
	} {
		t.Run(name, func(t *testing.T) {
			s := stageMove(t)
			require.Equal(t, []phase{waiting}, s.phases())
			s.begin(moveID)
			test.then(s)
			require.Equal(t, test.want, s.phases())
		})
	}
}

func TestUnwatchedMovesCostOnlyTheJournal(t *testing.T) {
	s := stageMove(t)
	const moves = 3 * maxJournal
	for id := uint64(1); id <= moves; id++ {
		s.begin(id)
		s.pass(&protocol.Commit{Move: id}, &protocol.Changed{})
	}
	require.Zero(t, s.surveys)
	require.Len(t, s.journal.entries, maxJournal)
	newest := s.look().Moves.Items[0]
	require.EqualValues(t, moves, newest.ID)
	require.Equal(t, committed, newest.Phase)
}

func TestAWaitingMoveNamesTheServerThatIsDown(t *testing.T) {
	s := stageMove(t)
	s.survey.Status.Servers[1].State = stateDown
	require.Equal(t, "b", s.look().Moves.Items[0].Down)
}
