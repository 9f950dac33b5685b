package main

// This file lists mistakes that students make. "make stencil-check MISTAKES=1" makes
// each in the finished answers, and shows that a test loses points and points at the cause.

type mistake struct {
	name    string
	test    string // one that catches it
	says    string // a part of the line that "make grade" prints
	file    string // in the students' package
	changes []change
}

// A change makes the one place that reads right read wrong.
type change struct{ right, wrong string }

const (
	freezeAndTake = "\t\tdata.Freeze(move)\n\t\tlast = s.changesTo(data, move)\n\t})\n"
	askingLoop    = "for s.node.Config().IsOpen(move.ID) && ctx.Err() == nil {"
	askAndPoll    = "\t\t_ = ask(ctx, move)\n\t\t_ = s.node.PollNow(ctx)\n"
	keepRecord    = "keep(data, record)\n\treturn results"
	readRows      = "\t\tfirst.Rows = data.Rows(move)\n"
)

var mistakes = []mistake{
	// Stage 1.
	{
		"Query leaves out a member with no shards", "test_join", "joins with no shards", "controller.go",
		[]change{{"spans[name] = nil", "_ = name"}},
	},
	{
		"Join accepts a member", "test_join", "cannot join again", "controller.go",
		[]change{{"if slices.Contains(layout.Members, name) {", "if false {"}},
	},
	{
		"the successor is not the first in byte order", "test_leave_after_move", "first server in byte order", "controller.go",
		[]change{{"slices.Min(layout.Members)", "layout.Members[0]"}},
	},
	{
		"the last member's shards stay with it", "test_leave_after_move", "which is not a member", "controller.go",
		[]change{{"layout.Shards = nil", ""}},
	},
	{
		"an empty End is compared as a string", "test_complex_moves", "overlap", "controller.go",
		[]change{{"a.EndsAfter(b.Start) && b.EndsAfter(a.Start)", "b.Start < a.End && a.Start < b.End"}},
	},
	{
		"cutting the middle of a shard loses its far end", "test_handout_example_moves", "leaves its two ends", "controller.go",
		[]change{{"\t\t}\n\t\tif cut.End != \"\" &&", "\t\t} else if cut.End != \"\" &&"}},
	},
	{
		"Move accepts spans that overlap", "test_complex_moves", "ranges that overlap", "controller.go",
		[]change{{"if overlap(earlier, span) {", "if false {"}},
	},

	// Stage 2.
	{
		"a key is sent to its owner, not its holder", "TestStage2OwnerIsNotYetHolder", "did not ask the holder", "client.go",
		[]change{{"{routes.Holders, routes.Owners}", "{routes.Owners}"}},
	},
	{
		"a key with no holder has no server", "TestStage2OwnerIsNotYetHolder", "did not ask the owner", "client.go",
		[]change{{"{routes.Holders, routes.Owners}", "{routes.Holders}"}},
	},
	{
		"one request for each key", "TestStage2ManyKeys", "one request for each server", "client.go",
		[]change{{"if place < 0 {", "if true {"}},
	},
	{
		"results in the order of the servers", "TestStage2ManyKeys", "in the order of its keys", "client.go",
		[]change{{"results[parts[i].Indexes[j]] = result", "at := j\nfor _, part := range parts[:i] {\nat += len(part.Indexes)\n}\nresults[at] = result"}},
	},
	{
		"answered keys are asked for again", "TestStage2ManyKeys", "only the unanswered keys", "client.go",
		[]change{{"if pending = gather(results, parts, replies); len(pending) == 0 {", "if len(gather(results, parts, replies)) == 0 {"}},
	},
	{
		"no owner is believed of an old config", "TestStage2OldRoutes", "did not look again", "client.go",
		[]change{{"if err != nil && refreshed {", "if _ = refreshed; err != nil {"}},
	},
	{
		"a retry keeps the old config", "TestStage2OldRoutes", "went on using its old config", "client.go",
		[]change{{"return results, nil\n\t\t\t}\n", "return results, nil\n}\ncontinue\n"}},
	},

	// Stage 3.
	{
		"two movers for one owner", "TestStage3SlowMove", "another mover for the same owner", "server.go",
		[]change{{"if s.sending[owner] {", "if false {"}},
	},
	{
		"one mover for all owners", "TestStage3SlowMove", "held up a quick one", "server.go",
		[]change{{"if s.sending[owner] {", "if len(s.sending) > 0 {"}},
	},
	{
		"moving inside ProcessConfig", "TestStage3MovesAtOnce", "for as long as ProcessConfig runs", "server.go",
		[]change{{"range s.node.Config().Owed {\n", "range s.node.Config().Owed {\ns.moveTo(ctx, owner)\n"}},
	},
	{
		"sending with the lock held", "TestStage3MovesAtOnce", "while it holds the server's lock", "server.go",
		[]change{{readRows, readRows + "_ = s.node.Send(ctx, move, first, false)\n"}},
	},
	{
		"a failed move is never tried again", "TestStage3FailedMove", "never made another", "server.go",
		[]change{{"delete(s.sending, owner)", ""}},
	},
	{
		"a commit after a failed Send", "TestStage3FailedMove", "must not commit", "server.go",
		[]change{{"ask = s.node.Abort", ""}},
	},
	{
		"a commit after the last Send has failed", "TestStage3FailedMove", "the last chunk was lost", "server.go",
		[]change{{"return s.node.Send(ctx, move, last, true)", "_ = s.node.Send(ctx, move, last, true)\nreturn nil"}},
	},
	{
		"a receiver expects one move at a time", "TestStage3MovesAtOnce", "overtook the earlier", "server.go",
		[]change{{"if chunk.Number <= s.staged[chunk.Move] {", "s.staged[0] = max(s.staged[0], chunk.Move)\nif chunk.Move < s.staged[0] {"}, {"return !config.IsOpen(move) }", "return move != 0 }"}},
	},
	{
		"no parcel is the last", "TestStage3MovesAtOnce", "a last parcel", "server.go",
		[]change{{"move, last, true)", "move, last, false)"}},
	},

	// Stage 4.
	{
		"last changes before the freeze", "TestStage4WritesAtEveryStep", "between two calls of Locked", "server.go",
		[]change{{freezeAndTake, "last = s.changesTo(data, move)\n})\ns.node.Locked(func(data given.Data) { data.Freeze(move) })\n"}},
	},
	{
		"last chunk before the freeze", "TestStage4WritesAtEveryStep", "Until the range is frozen", "server.go",
		[]change{{freezeAndTake, "last = s.changesTo(data, move)\n})\ndefer s.node.Locked(func(data given.Data) { data.Freeze(move) })\n"}},
	},
	{
		"changes are noted only after the rows are read", "TestStage4WritesAtEveryStep", "before it sent the first chunk", "server.go",
		[]change{{readRows, readRows + "})\ns.node.Locked(func(given.Data) {\n"}},
	},
	{
		"rounds until nothing changes", "TestStage4WritesAtEveryStep", "even if a client never stops writing", "server.go",
		[]change{{"\t// The changes are complete", `for again := true; again; {
			s.node.Locked(func(data given.Data) { last = s.changesTo(data, move); clear(s.copying[move.ID].keys) })
			again = len(last.Rows) > 0 && s.node.Send(ctx, move, last, false) == nil
		}
		// The changes are complete`}},
	},
	{
		"no freeze", "TestStage4WriteDuringTheCommit", "while its Commit was on the way", "server.go",
		[]change{{"data.Freeze(move)", ""}},
	},
	{
		"frozen for the whole copy", "TestStage4WritesDuringTheCopy", "a client had to wait", "server.go",
		[]change{{readRows, "data.Freeze(move)\n" + readRows}},
	},
	{
		"every row is sent again during the freeze", "TestStage4WritesDuringTheCopy", "only the last changes", "server.go",
		[]change{{"last = s.changesTo(data, move)", "last = s.changesTo(data, move)\nlast.Rows = data.Rows(move)"}},
	},
	{
		"deletes are not sent", "TestStage4WritesDuringTheCopy", "acknowledged a Delete", "server.go",
		[]change{{"parcel.Deleted = append(parcel.Deleted, key)", ""}},
	},
	{
		"a key that was deleted and put again is sent as deleted", "TestStage4WritesDuringTheCopy", "a Delete and then a Put", "server.go",
		[]change{
			{"// The node's lock guards these.", "deleted []string"},
			{"s.noteChange(key)", "s.noteChange(key)\nif _, found := data.Get(key); !found {\ns.deleted = append(s.deleted, key)\n}"},
			{"parcel.Records = data.Records()", "parcel.Records, parcel.Deleted = data.Records(), s.deleted"},
		},
	},
	{
		"changes are noted for one move at a time", "TestStage4WritesDuringTheCopy", "one range to b and another to c", "server.go",
		[]change{{readRows, readRows + "clear(s.copying)\n"}},
	},
	{
		"changes outside the move are sent", "TestStage4WritesDuringTheCopy", "not in the spans of move", "server.go",
		[]change{{"if changes.move.Has(key) {", "if true {"}},
	},
	{
		"the reply to Commit unfreezes", "TestStage4ReadAfterTheCommit", "had not yet applied that config", "server.go",
		[]change{{askAndPoll, "if ask(ctx, move) == nil {\nreturn\n}\n_ = s.node.PollNow(ctx)\n"}},
	},
	{
		"no unfreeze", "TestStage4WriteDuringTheCommit", "Is it still frozen?", "server.go",
		[]change{{"data.Unfreeze(move)", ""}},
	},
	{
		"the sender deletes before the commit", "TestStage4WriteDuringTheCommit", "no longer had its keys", "server.go",
		[]change{{"last = s.changesTo(data, move)", "last = s.changesTo(data, move)\nfor _, row := range data.Rows(move) {\ndata.Delete(row.Key)\n}"}},
	},

	// Stage 5.
	{
		"a new request ID for each retry", "TestStage5WriteReplyLost", "the retry had a new request ID", "client.go",
		[]change{{"id := call.NewRequestID()", ""}, {"call.Send(id,", "call.Send(call.NewRequestID(),"}},
	},
	{
		"no deduplication", "TestStage5WriteReplyLost", "though it had the same request ID", "server.go",
		[]change{{"applied && earlier.ID == write.ID", "applied && false"}},
	},
	{
		"a caller's next write is taken for a retry", "TestStage5WriteReplyLost", "taken for a retry", "server.go",
		[]change{{"applied && earlier.ID == write.ID", "applied"}},
	},
	{
		"a retry gets an empty answer", "TestStage5WriteReplyLost", "should get the first answer", "server.go",
		[]change{{"results[i] = result\n", "_ = result\n"}},
	},
	{
		"a retry empties its record", "TestStage5WriteReplyLost", "forgotten the write after its first retry", "server.go",
		[]change{{keepRecord, "data.SetRecord(record)\nreturn results"}},
	},
	{
		"records stay behind", "TestStage5RetryFollowsItsKey", "which did not know of it", "server.go",
		[]change{{"parcel.Records = data.Records()", ""}},
	},
	{
		"records go only with the first copy", "TestStage5RetryFollowsItsKey", "during the copy", "server.go",
		[]change{{"parcel.Records = data.Records()", ""}, {readRows, readRows + "first.Records = data.Records()\n"}},
	},
	{
		"records are read before the freeze", "TestStage5RetryFollowsItsKey", "records change too", "server.go",
		[]change{
			{"parcel.Records = data.Records()", ""},
			{"\t// The changes are complete", "s.node.Locked(func(data given.Data) { first.Records = data.Records() })\n// The changes are complete"},
			{"last = s.changesTo(data, move)", "last = s.changesTo(data, move)\nlast.Records = first.Records"},
		},
	},
	{
		"records of one request are not merged", "TestStage5MultiPutRegrouped", "applied one again", "server.go",
		[]change{{"maps.Copy(record.Results, known.Results)", ""}},
	},
	{
		"a known request is skipped whole", "TestStage5MultiPutRegrouped", "the other key alone", "server.go",
		[]change{{"applied && earlier.ID == write.ID", "(applied || true) && earlier.ID == write.ID"}},
	},
	{
		"a record forgets the keys that a retry skipped", "TestStage5MultiPutRegrouped", "had forgotten the first key", "server.go",
		[]change{{keepRecord, "if len(record.Results) > 0 {\ndata.SetRecord(record)\n}\nreturn results"}},
	},
	{
		"a timeout unfreezes", "TestStage5CommitUnheard", "gave up waiting", "server.go",
		[]change{{askingLoop, "for i := 0; i < 3 && s.node.Config().IsOpen(move.ID); i++ {"}},
	},
	{
		"any poll after a failed Commit unfreezes", "TestStage5CommitUnheard", "while the move was still open", "server.go",
		[]change{{askAndPoll, "_ = ask(ctx, move)\nif s.node.PollNow(ctx) == nil {\nreturn\n}\n"}},
	},
	{
		"Commit is sent only once", "TestStage5CommitUnheard", "did not ask again", "server.go",
		[]change{{askAndPoll, "_ = ask(ctx, move)\nask = func(context.Context, given.Move) error { time.Sleep(time.Second); return nil }\n"}, {"\"slices\"", "\"slices\"\n\"time\""}},
	},
	{
		"a move whose Begin was unheard stays open", "TestStage5BeginReplyLost", "nobody is sending", "server.go",
		[]change{{"if move.To == owner {", "if false {"}},
	},

	// Stage 6.
	{
		"an older write is applied", "TestStage6LateWrite", "after the same caller's next Put", "server.go",
		[]change{{"if earlier.ID.Seq > write.ID.Seq {", "if false {"}},
	},
	{
		"only records about the moving keys are sent", "TestStage6LateWrite", "had since written another key", "server.go",
		[]change{{"parcel.Records = data.Records()", `parcel.Records = slices.DeleteFunc(data.Records(), func(r given.Record) bool {
			return !slices.ContainsFunc(slices.Collect(maps.Keys(r.Results)), move.Has)
		})`}},
	},
	{
		"an older record replaces a newer", "TestStage6OldRecord", "an older record of the same caller", "server.go",
		[]change{{"if known.ID.Seq > record.ID.Seq {", "if false {"}},
	},
	{
		"a repeated chunk is stored again", "TestStage6RepeatedChunk", "undid a write", "server.go",
		[]change{{"if chunk.Number <= s.staged[chunk.Move] {", "if false {"}},
	},
	{
		"a repeated chunk is refused", "TestStage6RepeatedChunk", "Is the second copy confirmed?", "server.go",
		[]change{{"return nil // The sender may", "return errors.New(\"again\") // The sender may"}},
	},
	{
		"a chunk of a closed move is stored", "TestStage6ChunkOfAClosedMove", "a chunk of an aborted move", "server.go",
		[]change{{"if !config.IsOpen(chunk.Move) {", "if len(config.Incoming) == 0 {"}},
	},
	{
		"accepting an old config", "TestStage6OldConfig", "accepted an old config", "server.go",
		[]change{{"reply.Number() > s.node", "reply.Number() != s.node"}},
	},

	// Stage 7.
	{
		"one point for each server", "TestStage7EvenShares", "about equal shares", "ring.go",
		[]change{{"range virtualNodes {", "range 1 {"}},
	},
	{
		"a point depends on the other members", "TestStage7FewKeysMove", "between two other servers", "ring.go",
		[]change{{`fmt.Sprint(name, "#", i)`, `fmt.Sprint(name, "#", i*len(members))`}},
	},
	{
		"the ring does not wrap round", "TestStage7EvenShares", "gave nobody the positions", "ring.go",
		[]change{{"arcs = append(arcs, given.Shard{Server: arcs[0].Server})", ""}},
	},
}
