package main

import "shardkv/tests/course"

// This file says what is assigned. files/HANDOUT.md.tmpl has a section for each part.

var courseParts = []part{
	{
		Title: "Query, Join and Leave",
		Tasks: []task{query, join, addMember, leave, disown},
		Tests: worth(10, coursePackage, "test_leave_before_move"),
	},
	{
		Title: "Move",
		Tasks: []task{cutSpan, move},
		Tests: worth(5, coursePackage, "test_join", "test_leave_after_move", "test_handout_example_moves",
			"test_complex_moves", "test_concurrent_joins_and_leaves", "test_concurrent_moves"),
	},
	{
		Title: "A server starts",
		Tasks: []task{getServer, register, processConfig, applyConfig},
		Tests: worth(15, coursePackage, "test_get_server"),
	},
	{
		Title: "Keys follow their shards",
		Tasks: []task{startMoves},
		Tests: worth(10, coursePackage, "test_process_config"),
	},
	{
		Title: "A server stops",
		Tasks: []task{askToLeave, drain},
		Tests: worth(15, coursePackage, "test_join_leave"),
	},
	{
		Title: "MultiGet and MultiPut",
		Tasks: []task{split, multiGet, multiPut},
		Tests: worth(10, coursePackage, "test_multiget", "test_multiput"),
	},
}

// handoffPart grades only the fault tests that its starting moveTo fails.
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
  - Groups begins with s.servers[name].Group for each of s.memberNames(), in
    that order. Joined is the number of those members. After them comes, once,
    each server that has left but still holds a span.
  - Shards has a protocol.GroupSpan for each span of s.owners, and Holdings has
    one for each span of s.holdings. Both are in key order. A GroupSpan names
    its server by an index into Groups.

The All method of a keyspace.Map yields its spans in key order.`}

var join = task{Dir: "shardcontroller", Name: "state.join", ending: refuse, contract: `
Make name a member with s.addMember, and return nil.

  - Refuse a server that is a member already. A refusal is
    protocol.Refuse(protocol.Invalid, ...), and must leave s as it was.
  - If s.addMember refuses, return its refusal.

Here and in the other parts you may ignore s.policy. It is how a hash ring would
take part in the change, and in this store it does nothing.`}

var addMember = task{Dir: "shardcontroller", Name: "state.addMember", ending: refuse, contract: `
Record that name is a member, and return nil. Both join and register call this.

  - A server that has left may still have an entry in s.servers. Keep that
    entry, because its ID says whose data the server holds.
  - A new entry needs only the Name of its Group. Refuse a new name once
    s.servers has common.MaxServers entries.
  - Afterwards the entry is joined, and not leftByItself.

Call s.touch(name) last. Otherwise the server's next poll is told that nothing
has changed.`}

var leave = task{Dir: "shardcontroller", Name: "state.leave", ending: refuse, contract: `
Take c.Server out of the cluster, and return nil.

What counts as an error depends on who is asking:
  - If c.ID is 0, an operator is asking. Return notMember(c.Server) unless the
    server is joined. With c.Force, any server in s.servers may be taken out.
  - Otherwise the server itself is asking. It may ask twice, so never refuse it.
    If it has no entry, or the entry has another ID, change nothing.

Set leftByItself to say who asked, and give the server's shards away by calling
s.disown with c.Successor. With c.Force, also give up the server's data by calling
s.expel with a reason. Without c.Force, keep the entry in s.servers if s.heldBy
finds that the server holds a span, and otherwise delete the entry.`}

var disown = task{Dir: "shardcontroller", Name: "state.disown", contract: `
Mark leaver as not joined, call s.touch for it, and give away every shard
that it owns. Return those shards, which a hash ring would spread further.

  - The shards go to successor if that is one of the remaining s.memberNames(),
    and otherwise to the first of those names. If no member remains, the shards
    go to "", which means nobody.
  - Each shard stays a shard of its own. Do not merge neighbours.

s.ownedBy lists the shards. Change an owner only with s.assign.`}

var cutSpan = task{Dir: "internal/keyspace", Name: "Map.Delete", contract: `
Afterwards no position in span has a value, and every other position
has the value that it had. An entry that overlaps span may vanish, lose one
end, or become two entries. Leave no entry that covers nothing.

  - m.overlapping(span) yields each entry that overlaps span, uncut. The tree
    must not change while you range over those entries.
  - m.entries.Delete(e) removes an entry. Also subtract the lengths of its Start
    and its End from m.boundBytes.
  - m.insert adds an entry, and updates m.boundBytes itself.

Bounds compare as strings, except that an empty End comes after everything.
Span.EndsAfter applies that rule to its own End, but not to its argument.`}

var move = task{Dir: "shardcontroller", Name: "state.move", ending: refuse, helpers: []string{"state.checkSpans"}, contract: `
Give each span to name with s.assign, and return nil.

Check everything first, because a refusal must leave s as it was:
  - Return notMember(name) unless the server is a member.
  - Return protocol.Refuse(protocol.Invalid, ...) if there are no spans, or if
    two of them overlap. The spans come in any order, and may touch. Do not
    reorder the caller's slice.
  - If s.checkLimits(spans) refuses, return its refusal.`}

var getServer = task{Dir: "common", Name: "Config.GetServer", contract: `
Return the owner of the shard that contains key, or "" and false if no
shard does. Do not visit every shard. NewConfig has built an index, and
keyspace.Map has a method that searches the index and ignores the key's case.`}

var register = task{Dir: "server", Name: "Server.register", ending: "return 0, %s", contract: `
Send a protocol.Register with s.callController until the answer is final,
and return the number of the config in which the server is a member.
s.retryAtController does the repeating: give it a function that asks once.

  - Sender is s.identity().
  - RequestID comes from s.nextRequestID(). The controller recognises a retry by
    its request ID, so every attempt of one call must carry the same ID.
  - AsOf starts at 0. If an earlier process had this address, the error is a
    *protocol.Refusal whose Code is Busy. Each later attempt must then carry, as
    AsOf, the highest Config of those refusals.
  - A Busy refusal whose Config is 0 means that the earlier process is still
    running. If that lasts longer than predecessorTimeout plus four times
    s.pollInterval, give up with an Invalid refusal.`}

var processConfig = task{Dir: "server", Name: "Server.processConfig", contract: `
Act on the reply to one poll.

  - Apply config if its Version.Number is above s.machine.configNumber(). Never
    call applyConfig yourself. s.log.Propose(ctx, config) calls it under the lock,
    and wakes the requests that wait for the config. If Propose fails, return
    its error.
  - If you applied config and it is not Unchanged, call s.collections.Pull() to
    have the orphaned keys deleted. Also log what happened: call
    s.events.configApplied with s.machine.summary() from before the change,
    the summary from after it, and s.exiting.Load().
  - End with s.startMoves(ctx), even if config was not new. That is how a failed
    move is tried again.`}

var applyConfig = task{Dir: "server", Name: "state.applyConfig", contract: `
The caller holds the lock.

  - Ignore next unless its Version.Number is above that of s.config.
  - If next is Unchanged, its other fields are empty. Copy only its Version.
  - Otherwise next becomes s.config, and its number becomes s.changedIn. Then
    call s.updateHoldings with the Holdings of the config before, then
    s.updateIncoming, and then s.unfreezeClosedMoves. They bring the other fields
    into line with s.config.

Keys that the server no longer needs must be marked in s.orphaned. If they are
not, a deleted key comes back to life when its range returns to this server. So
before those three calls, Set in s.orphaned the spans of each move in s.incoming
whose ID is not among next.Moves. updateHoldings then unmarks the spans that the
server now holds, and marks those that it has given up.`}

var startMoves = task{Dir: "server", Name: "Server.startMoves", given: `if len(s.machine.config().Owed) == 0 {
return // Given, so that a server with nothing to send works before this part.
}
`, contract: `
Make sure that s.moveTo(ctx, owner) is running for each owner in
s.machine.config().Owed, and return without waiting for it. This function is
called after every poll, and a move cannot end unless the polls go on.

  - Start each goroutine with s.senders.running.Go, so that Close waits for it.
  - Never run two goroutines for one owner. s.senders.busy says which owners
    have one, and s.senders.mu guards that map.
  - When moveTo returns, pass its error, nil or not, to s.senders.finish. That
    method takes the lock and clears busy. If it returns true, the error is a
    new one, and is worth a line in s.logger.`}

var askToLeave = task{Dir: "server", Name: "Server.leave", ending: "return 0, %s", contract: `
Ask the controller to give this server's shards away. Send a
protocol.Leave until the answer is final, as register does, and return the
number of the config in which the server is no longer a member.

  - Server is s.name, and ID is s.identity().Group.ID. Every attempt must carry
    the same RequestID.
  - Begin each attempt with s.checkIn, and fail the attempt if that fails. A
    controller that has never heard of this server would agree that it is out.`}

var drain = task{Dir: "server", Name: "Server.drain", ending: "return %s", contract: `
Leave with s.Leave, and wait while the polls move the keys away. Look
at s.machine.config() every drainCheckInterval. Shutdown closes the server as
soon as this function returns, so nil is a promise that no key is lost.

  - Repeat Leave until it has succeeded. If isFinal accepts its error, return
    that error. Leave again whenever the config says Joined, because an operator
    may put the server back meanwhile.
  - Once the server is out, return nil when the config has no Holdings. If there
    are Holdings but nobody is Owed, no server is there to take the keys: return
    an error.
  - Return an error when ctx ends.
  - ctx may never end, so you must also give up by yourself. Otherwise a server
    whose controller is gone would never exit. Return an error after drainTimeout
    with no progress, or after emptyDrainTimeout if s.machine.hasNothingToLose().
    Count from the start of this call, or from when a receiver was last up
    (s.senders.sinceReceiverUp) if that is later. Allow each Leave only
    emptyDrainTimeout, so that a Leave that hangs does not keep you from giving up.`}

var split = task{Dir: "client", Name: "routes.split", given: `if len(indexes) == 1 { // Given, so that Get and Put work before this part.
if server, ok := r.serverOf(keys[indexes[0]]); ok {
return []part{{server, indexes}}, ""
}
return nil, keys[indexes[0]]
}
`, contract: `
Return one part for each server that has any of these keys, and "".

  - Look only at keys[i] for each i in indexes. The other keys have been answered.
  - A part lists indexes into keys, in the order in which they were given. A
    repeated key appears each time.
  - r.serverOf gives the same pointer for every key of one server.
  - If any key has no server, return no parts and that key, so that nothing is sent.`}

var multiGet = task{Dir: "client", Name: "commands.MultiGet", ending: "return nil, %s", contract: `
Call c.read once, with a protocol.Read of all the keys. c.read splits the
keys, asks the servers, and returns a Result for each key, in order. If it fails,
return its error. For the first key that was not Found, return notFound(key).

A request that gave up may still be queued when the caller reuses its slice, so
give the request a copy of keys.`}

var multiPut = task{Dir: "client", Name: "commands.MultiPut", ending: "return %s", contract: `
Call c.write once, with a protocol.Write whose Op is protocol.Put, and
return its error. c.write checks that each key has a value, and adds the request
ID. As in MultiGet, the request must not share the caller's slices.`}

var moveTo = task{
	Dir: "server", Name: "Server.moveTo",
	helpers: []string{
		"Server.handOff", "Server.copyWhileServing", "Server.freeze", "Server.sendChanges",
		"Server.commit", "Server.abort", "Server.askUntilClosed",
	},
	contract: `
The code below copies the keys and commits. That is enough for parts 1
to 6, and is wrong as soon as a client writes or a message is lost. Replace it
with a handoff that keeps the promises in HANDOUT.md. These are your tools:

  - s.begin opens a move. s.machine.outgoing(id) says whether this server's config
    still shows the move open, and s.machine.config().Moves lists every open move.
  - s.machine.startCopy returns every key of the move, and starts to note writes.
    s.machine.takeChanges returns what has been written since the last call of
    either method.
  - t.send delivers what those two return, in chunks. Pass last as true exactly
    once, at the end. The receiver serves nothing without a last chunk, and
    accepts nothing after it. t.send fails if a chunk is not confirmed within
    t.chunkTimeout.
  - s.throttle keeps writers from outrunning you. Call its start before startCopy,
    and its beginRound before each takeChanges. Its closeIfCaughtUp says when little
    is left, and then holds writes back. So call its stop once you have frozen, and
    also when the attempt fails.
  - s.log.Propose of a protocol.Freeze stops serving the move's spans. They are
    unfrozen only when the server applies a config in which the move is closed.
    When you freeze, set t.frozenAt, and lower t.chunkTimeout to frozenTimeout.
    A slow receiver gets twice t.lastChunkTook if that is longer, but no more
    than copyTimeout.
  - s.callController sends a protocol.Commit or a protocol.Abort. Both are safe
    to repeat. s.polls.Await(ctx) polls now, and rpc.Retry repeats a function with
    pauses between the attempts.

Keep the two deferred calls, and the calls of logOutcome and notify. Call
logOutcome once the move is closed, because the tests read what it logs. Give it
nil if you got as far as asking to commit. Return the error of s.begin, and
otherwise nil. If you find an orphaned move (promise 3), abort it, and return nil
once it is closed. Make none of those four calls for it, and begin no new move.
Stop when ctx ends.`,
	ending: `move, err := s.begin(ctx, owner)
if err != nil {
return err
}
t := s.newTransfer(move)
defer s.senders.forget(move.ID)
defer s.machine.stopCopy(move.ID)
s.logger.Warn(%s.Error())
everything, err := s.machine.startCopy(move.ID)
if err == nil {
err = t.send(ctx, everything, true)
}
if err == nil {
_, err = s.callController(ctx, &protocol.Commit{Sender: s.identity(), Move: move.ID})
}
_ = s.polls.Await(ctx)
if ctx.Err() == nil {
s.logOutcome(t, err)
s.notify(ctx, move.To)
}
return nil`,
}
