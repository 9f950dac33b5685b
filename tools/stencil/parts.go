package main

import "shardkv/tests/course"

// This file says what is assigned. files/HANDOUT.md.tmpl has a section for each part.

var courseParts = []part{
	{
		Title: "Query, Join and Leave",
		Tasks: []task{query, join, leave, disown},
		Tests: worth(10, "tests/course", "test_leave_before_move"),
	},
	{
		Title: "Move",
		Tasks: []task{cutSpan, move},
		Tests: worth(5, "tests/course", "test_join", "test_leave_after_move", "test_handout_example_moves",
			"test_complex_moves", "test_concurrent_joins_and_leaves", "test_concurrent_moves"),
	},
	{
		Title: "A server starts",
		Tasks: []task{getServer, register, processConfig, adopt},
		Tests: worth(15, "tests/course", "test_get_server"),
	},
	{
		Title: "Keys follow their shards",
		Tasks: []task{startMoves},
		Tests: worth(10, "tests/course", "test_process_config"),
	},
	{
		Title: "A server stops",
		Tasks: []task{askToLeave, drain},
		Tests: worth(15, "tests/course", "test_join_leave"),
	},
	{
		Title: "MultiGet and MultiPut",
		Tasks: []task{split, multiGet, multiPut},
		Tests: worth(10, "tests/course", "test_multiget", "test_multiput"),
	},
}

// handoffPart grades only the fault tests that the mover it starts from fails.
var handoffPart = part{
	Title: "The handoff",
	Tasks: []task{moveTo},
	Tests: append(worth(5, faultsPackage,
		"TestChangesDuringTheCopy", "TestCallersWaitOutAFreeze", "TestCommitLosesItsRace",
		"TestOldPollReplyArrivesAfterAFreeze", "TestSenderNeverHearsOfItsCommit", "TestBeginReplyLost"),
		// It is slow on a busy machine, and takes 90 s to report a seed that spins.
		course.Test{Package: faultsPackage, Name: "TestRandomFaults", Points: 15, TimeFactor: 5}),
}

func worth(points int, dir string, names ...string) (tests []course.Test) {
	for _, name := range names {
		tests = append(tests, course.Test{Package: dir, Name: name, Points: points})
	}
	return tests
}

const refuse = `return protocol.Refuse(protocol.Invalid, "%v", %s)`

var query = task{Dir: "shardcontroller", Name: "state.query", contract: `
Return a new protocol.Config, and change nothing in s.

  - Version is s.version(), and Placement is s.placement.
  - Groups begins with s.servers[name].Group for each of s.joinedNames(), in
    that order, and Joined is how many those are. After them comes, once, each
    server that has left but still holds something.
  - Shards has an Assignment for each span of s.owners, and Holdings has one
    for each span of s.holdings, both in key order. An Assignment names its
    server by an index into Groups.

The All method of a keyspace.Map yields its spans in key order.`}

var join = task{Dir: "shardcontroller", Name: "state.join", ending: refuse,
	summary: "join adds a server, which owns nothing.", contract: `
Make name a member, and return nil.

  - Refuse a server that is joined already. Refuse a new name once s.servers
    has common.MaxServers entries. A refusal is
    protocol.Refuse(protocol.Invalid, ...), and must leave s as it was.
  - A server that has left may still have an entry in s.servers. Keep that
    entry, since its ID says whose data it holds. A new entry needs only the
    Name of its Group.
  - Afterwards the entry is joined, and not leftByItself.

Call s.touch(name) last, or the server's next poll is told that nothing changed.`}

var leave = task{Dir: "shardcontroller", Name: "state.leave", ending: refuse, contract: `
Take c.Server out of the cluster, and return nil.

Who is asking decides what is an error:
  - An operator, when c.ID is 0. Return notMember(c.Server) unless the server is
    joined. With c.Force it is enough that it has an entry in s.servers.
  - The server itself, when c.ID is its ID. It may ask twice, so this is never
    refused. If there is no entry, or one with another ID, change nothing.

Record in leftByItself which of them asked, and pass the shards on with
s.disown and c.Heir. Then, with c.Force, give up its data by calling s.expel
with a reason. Without it, the entry stays in s.servers if s.heldBy finds
anything there, and is deleted if not.`}

var disown = task{Dir: "shardcontroller", Name: "state.disown", contract: `
Mark leaver as not joined, s.touch it, and give away all that it owns.

  - The shards go to heir if that is one of the remaining s.joinedNames(), and
    otherwise to the first of them. If none remains they go to "", nobody.
  - Each shard stays a shard of its own: neighbours are not merged.

s.ownedBy lists the shards. Change an owner only with s.assign.`}

var cutSpan = task{Dir: "internal/keyspace", Name: "Map.Delete", contract: `
Afterwards no position in span has a value, and every other position
has the value that it had. An entry that overlaps span may vanish, lose one
end, or become two entries. Leave no entry that covers nothing.

  - m.overlapping(span) yields the entries concerned, whole. The tree must not
    change while you range over them.
  - m.entries.Delete(e) removes one. Take the lengths of its Start and its End
    off m.boundBytes too.
  - m.insert adds one, and sees to m.boundBytes itself.

Bounds compare as strings, except that an empty End comes after everything.
Span.EndsAfter knows that about its own End, but not about its argument.`}

var move = task{Dir: "shardcontroller", Name: "state.move", ending: refuse, helpers: []string{"state.checkSpans"}, contract: `
Give each span to name with s.assign, and return nil.

Check everything first, because a refusal must leave s as it was:
  - Return notMember(name) unless the server is joined.
  - Return protocol.Refuse(protocol.Invalid, ...) if there are no spans, or if
    two of them overlap. They come in any order, and may touch. Do not reorder
    the caller's slice.
  - Return the refusal of s.checkLimits(spans), if it has one.`}

var getServer = task{Dir: "common", Name: "Config.GetServer", contract: `
Return the owner of the shard that contains key, or "" and false if no
shard does. Do not visit every shard: NewConfig has built an index, and
keyspace.Map has a method that searches it. That method ignores case as it should.`}

var register = task{Dir: "server", Name: "Server.register", ending: "return 0, %s",
	summary: "register asks the controller to make this server a member. Start and Join call it.", contract: `
Send a protocol.Register with s.callController until the answer is final,
and return the number of the configuration that has the server in it.
s.insist does the repeating: give it a function that asks once.

  - Sender is s.sender().
  - Ticket comes from s.nextTicket(). It is how the controller knows a retry, so
    every attempt of one call must carry the same one.
  - AsOf starts at 0. If an earlier process had this address, the error is a
    *protocol.Refusal whose Code is Busy. Later attempts must then carry, as
    AsOf, the highest Config of any such refusal.
  - A Busy whose Config is 0 means that the other process is still running.
    After predecessorPatience of those, give up with an Invalid refusal.`}

var processConfig = task{Dir: "server", Name: "Server.processConfig", contract: `
Act on the answer to one poll.

  - Adopt part if its Version.Number is above s.state.number(). Never call
    adopt yourself: s.log.Propose(ctx, part) does, under the lock, and wakes the
    requests that wait for it. If that fails, return its error.
  - If you adopted it and it is not Unchanged, call s.sweeps.Pull() to have the
    unwanted keys deleted. Log what happened, too, by giving s.narrator.adopted
    the s.state.view() from before, the one from after, and s.exiting.Load().
  - New or not, end with s.startMoves(ctx): that is how a failed move is retried.`}

var adopt = task{Dir: "server", Name: "state.adopt", contract: `
The caller holds the lock.

  - Ignore next unless its Version.Number is above that of s.part.
  - If it is Unchanged, the rest of it is empty: take only its Version.
  - Otherwise it becomes s.part, and its number becomes s.changed. Then
    s.adoptHoldings, s.adoptIncoming and s.adoptOutgoing, in that order, bring
    the other fields into line with s.part.

Keys that the server no longer needs must be marked in s.unwanted, or a deleted
key comes back to life when its range returns. So before those three run, Set
there every span of s.holdings, and the spans of each move in s.incoming whose
ID is not among next.Moves. adoptHoldings unmarks what turns out to be held.`}

var startMoves = task{Dir: "server", Name: "Server.startMoves", given: `if len(s.state.adopted().Owed) == 0 {
return // Given, so that a server with nothing to send works before this part.
}
`, contract: `
See that s.moveTo(ctx, owner) is running for each owner in
s.state.adopted().Owed, and return without waiting for it. This is called after
every poll, and a move cannot end unless the polls go on.

  - Start each goroutine with s.movers.running.Go, so that Close waits for it.
  - One owner must never have two at once. s.movers.busy says which have one,
    and s.movers.mu guards it.
  - When moveTo returns, pass its error, nil or not, to s.movers.finish, which
    takes the lock and clears busy. If that returns true the error is news, and
    worth a line in s.logger.`}

var askToLeave = task{Dir: "server", Name: "Server.leave", ending: "return 0, %s",
	summary: "leave asks the controller to give this server's shards away. Leave calls it.", contract: `
Send a protocol.Leave until the answer is final, as register does, and
return the number of the configuration without this server.

  - Server is s.name, ID is s.sender().Group.ID, and every attempt has the same Ticket.
  - Begin each attempt with s.checkIn, and fail the attempt if that fails. A
    controller that has never heard of this server would agree that it is out.`}

var drain = task{Dir: "server", Name: "Server.drain", ending: "return %s", contract: `
Leave with s.Leave, and wait while the polls move the keys away. Look
at s.state.adopted() every drainCheckInterval. Shutdown closes the server as
soon as this returns, so nil is a promise that no key is lost.

  - Until one Leave has succeeded, try it again, unless its error is final(err):
    return that. Leave again, too, whenever the part says Joined, since an
    operator may put the server back meanwhile.
  - Once it is out, return nil when the part has no Holdings. If it has some but
    nobody is Owed, there is no server to take them: return an error.
  - Return an error when ctx ends.
  - ctx may never end, so you must also give up, or a server whose controller
    is gone never exits. Return an error after drainPatience with no progress,
    or after emptyDrainPatience if s.state.nothingAtStake(). Count from the
    call, or from when a move last advanced (s.movers.progress) if that is
    later. Allow each Leave only emptyDrainPatience, so that you get to look.`}

var split = task{Dir: "client", Name: "routes.split", given: `if len(indexes) == 1 { // Given, so that Get and Put work before this part.
if server, ok := r.servers.At(keys[indexes[0]]); ok {
return []batch{{server, indexes}}, ""
}
return nil, keys[indexes[0]]
}
`, contract: `
Return one batch for each server that has any of these keys, and "".

  - Look only at keys[i] for each i in indexes: the other keys have been answered.
  - A batch lists indexes into keys, in the order in which they were given. A
    repeated key appears each time.
  - r.servers gives the same pointer for every span of one server.
  - If any key has no server, return no batches and that key, so that nothing is sent.`}

var multiGet = task{Dir: "client", Name: "commands.MultiGet", ending: "return nil, %s", contract: `
Make one call of c.read, with a protocol.Read of all the keys. It splits
them, asks the servers, and returns a Result for each key, in order. Pass on its
error. For the first key that was not Found, return notFound(key).

A request that gave up may still be queued when the caller reuses its slice, so
give it a copy.`}

var multiPut = task{Dir: "client", Name: "commands.MultiPut", ending: "return %s", contract: `
Make one call of c.write, with a protocol.Write whose Op is protocol.Put,
and return its error. It checks that each key has a value, and sees to the
ticket. As in MultiGet, the request must not share the caller's slices.`}

var moveTo = task{
	Dir: "server", Name: "Server.moveTo",
	helpers: []string{
		"Server.handOff", "Server.copyWhileServing", "Server.freeze", "Server.sendLastChanges", "Server.sendChanges",
		"Server.commit", "Server.abort", "Server.askUntilClosed",
	},
	contract: `
What follows copies the keys and commits. That is enough for parts 1 to 6,
and wrong as soon as a client writes or a message is lost. Replace it with a
handoff that keeps the promises in HANDOUT.md. These are the tools:

  - s.begin opens a move. s.state.openMove(id) says whether the adopted
    configuration still shows it open; s.state.adopted().Moves lists all such.
  - s.state.startCopy returns every key of the move, and starts to note writes.
    s.state.takeChanges returns what was written since the last of either call.
  - t.send delivers either, in chunks. Pass last as true exactly once, at the
    end: the receiver installs nothing without it, and takes nothing after it.
    It fails if a chunk is not confirmed within t.patience. Afterwards
    t.roundBytes is how much it sent.
  - s.log.Propose of a protocol.Freeze stops the move's spans being served. Only
    adopting a configuration in which the move is closed undoes that. When you
    freeze, set t.frozenAt, and cut t.patience to frozenPatience. For a slow
    receiver make that twice t.lastChunkTook, if longer, up to copyPatience.
  - s.callController sends a protocol.Commit or a protocol.Abort. Either is safe
    to repeat. s.polls.Await(ctx) polls now, and link.Backoff paces a loop.

Keep the calls of endTransfer, tellOutcome and nudge. Call tellOutcome once the
move is closed, with nil if you got as far as asking to commit; the tests read
what it logs. Return the error of s.begin, and otherwise nil. If you find an
orphaned move (promise 3), abort it and return nil once it is closed, with none
of those calls and no new move. Stop when ctx ends.`,
	ending: `move, err := s.begin(ctx, owner)
if err != nil {
return err
}
t := s.newTransfer(move)
defer s.endTransfer(t)
s.logger.Warn(%s.Error())
everything, err := s.state.startCopy(move.ID)
if err == nil {
err = t.send(ctx, everything, true)
}
if err == nil {
_, err = s.callController(ctx, &protocol.Commit{Sender: s.sender(), Move: move.ID})
}
_ = s.polls.Await(ctx)
if ctx.Err() == nil {
s.tellOutcome(t, err)
s.nudge(ctx, move.To)
}
return nil`,
}
