package site

// The page shows text between backquotes as code. Each puzzle's last hint is a
// solution, which tests/integration/browser follows.

func init() {
	puzzles = []puzzle{
		{
			Name:      "changes",
			Title:     "Copy once",
			Situation: "In this cluster, a move sends a snapshot of its keys. The sender does not note what is written meanwhile.",
			Goal:      "Make it lose a write.",
			Hints: []string{
				"Start the move, and step. Watch for the message that carries kiwi.",
				"ant still serves kiwi while that chunk is in flight.",
				"Step until chunk 1 is in flight, and delay it. Type `put kiwi 5`, and step until that is acknowledged. Then press Finish and check.",
			},
			Rule: "The sender notes every key that is written after its snapshot, and sends those keys again in a later chunk.",
			Flaw: flaw{"server/handoff_send.go", "state.noteChange", "changes.rows[row] = struct{}{}", ""},
		},
		{
			Name:      "freeze",
			Title:     "No freeze",
			Situation: "This cluster sends the writes that come during a copy, but it never freezes. The sender serves its keys until it hears of the commit.",
			Goal:      "Make it lose a write.",
			Hints: []string{
				"Type `move bee K K`. A write during chunk 1 is safe, because the last chunk carries it.",
				"What carries a write that comes after the last chunk?",
				"Step until the last chunk is in flight, and delay it. Type `put kiwi 5`, and step until that is acknowledged. Then press Finish and check.",
			},
			Rule: "The sender freezes the range before it sends the last chunk. A later write waits, and then goes to the new holder.",
			Flaw: flaw{"server/handoff_send.go", "state.freeze", "s.frozen.Set(span, id)", "_ = span"},
		},
		{
			Name:      "frozen-reads",
			Title:     "Only writes wait",
			Situation: "This cluster's freeze stops writes, but lets reads through. After all, a frozen key cannot change.",
			Goal:      "Make it return an old value.",
			Hints: []string{
				"A frozen key cannot change at the sender. Where else could it change?",
				"The move must commit while ant does not hear of it. Then one client can write at bee, while the other still reads at ant.",
				"Type `move bee K K`, and step until the commit is in flight. Deliver it, and cut the link between the controller and ant. " +
					"At y, type `put kiwi 5`, and step until bee has acknowledged it. At x, type `get kiwi`, and step.",
			},
			Rule: "The freeze stops reads too. Once the sender has asked to commit, it cannot know whether the receiver has already taken a write.",
			Flaw: flaw{
				"server/data.go", "state.read",
				"if err := s.checkServed(keys); err != nil {\n\t\treturn nil, err\n\t}",
				"if err := s.checkServed(keys); protocol.Refused(err, protocol.NotHeld) {\n\t\treturn nil, err\n\t}",
			},
		},
		{
			Name:      "timeout",
			Title:     "An impatient sender",
			Situation: "Nobody likes a long freeze. If this cluster's sender has heard nothing after two seconds, it assumes that the move failed, and serves the keys again.",
			Goal:      "Make it lose a write.",
			Hints: []string{
				"Silence does not tell the sender whether its commit arrived.",
				"Let the commit arrive, and keep the news from ant. A delayed config is asked for again, but a cut link stays cut.",
				"Type `move bee K K`, and step until the commit is in flight. Deliver it, and cut the link between the controller and ant. " +
					"Wait three seconds. Type `put kiwi 5`, and step until that is acknowledged. Then press Finish and check.",
			},
			Rule: "Only a config ends a freeze, however long that takes. A commit that seemed to fail may have succeeded.",
			Flaw: flaw{
				"server/handoff_send.go", "Server.freeze",
				"t.frozenAt = time.Now()",
				"t.frozenAt = time.Now()\n\ttime.AfterFunc(2*time.Second, func() {\n\t\ts.machine.mu.Lock()\n\t\tdefer s.machine.mu.Unlock()\n\t\ts.machine.state.frozen = keyspace.Map[uint64]{}\n\t})",
			},
		},
		{
			Name:      "early-delete",
			Title:     "A tidy sender",
			Situation: "This cluster's sender deletes its keys as soon as the receiver has confirmed the last chunk. Then it asks to commit.",
			Goal:      "Make it lose a key that no crash has touched.",
			Hints: []string{
				"Asking to commit is not committing. What does the receiver do with its staged keys if the move aborts?",
				"The controller aborts a move when its range is given to another owner, such as the old one.",
				"Type `move bee K K`, and step until the commit is in flight. Type `move ant K K`. Then press Finish and check.",
			},
			Rule: "The sender deletes its copy only after a config shows the commit. Until then the move may abort, and its copy is the one that counts.",
			Flaw: flaw{
				"server/handoff_send.go", "Server.handOff",
				"return s.commit(ctx, t.move.ID)",
				"s.machine.mu.Lock()\n\tfor _, span := range t.move.Spans {\n\t\ts.machine.state.store.NewBatch().DeleteRange(span, 1<<30)\n\t}\n\ts.machine.mu.Unlock()\n\treturn s.commit(ctx, t.move.ID)",
			},
		},
		{
			Name:  "staged",
			Title: "An eager receiver",
			Situation: "This cluster's receiver serves a range as soon as it hears that a move is open. " +
				"kiwi was once at bee, and client y has not asked for a config since.",
			Goal: "Make it give a wrong answer.",
			Hints: []string{
				"Look at where each client would send kiwi.",
				"If bee refuses y, then y fetches a new config, and your chance is gone. So bee must have heard of the move first.",
				"Type `move bee K K`, and step until chunk 1 is in flight. Delay it, and step until bee has heard that the move is open. At y, type `get kiwi`, and step.",
			},
			Setup: []string{"x move bee K K", "settle", "y get kiwi", "settle", "x move ant K K", "settle", "x get kiwi", "settle"},
			Rule:  "The receiver only stages what it is sent. It serves the range once a config shows the commit, and until then it sends clients away.",
			Flaw: flaw{
				"server/apply_config.go", "state.updateIncoming",
				"incoming[move.ID] = s.incoming[move.ID]",
				"incoming[move.ID] = s.incoming[move.ID]\n\t\tfor _, span := range move.Spans {\n\t\t\ts.holdings.Set(span, holding{epoch: move.ID})\n\t\t}",
			},
		},
		{
			Name:      "retry",
			Title:     "No memory",
			Situation: "A client that gets no reply sends its write again. This cluster's servers keep no record of the writes that they have applied.",
			Goal:      "Make one write count twice.",
			Hints: []string{
				"A second put of the same value does no harm. Which command is different?",
				"The client cannot tell a lost request from a lost reply.",
				"Type `append kiwi 2`, and step once. Drop the reply. Then press Finish and check.",
			},
			Rule: "Each write has a request ID, which stays the same in every retry. The server keeps a deduplication record, and answers a retry from that.",
			Flaw: flaw{"server/data.go", "state.writeOnce", "s.dedup.merge(record, protocol.OwnRecord)", ""},
		},
		{
			Name:      "records",
			Title:     "Records stay behind",
			Situation: "This cluster's servers recognise a retry by their deduplication records. But a move's receiver takes only the keys, and not the records.",
			Goal:      "Make one write count twice.",
			Hints: []string{
				"The retry must go to a server that has the key, and lacks the record.",
				"Lose the reply to an append, and move the key before the retry arrives.",
				"Type `append kiwi 2`, and step once. Cut the link between ant and x. Type `move bee K K`, and step until x has its answer. Then press Finish and check.",
			},
			Rule: "Deduplication records move with their keys. So the new holder recognises a write that the old one applied.",
			Flaw: flaw{"server/handoff_receive.go", "state.stage", "s.dedup.merge(record, protocol.InheritedRecord)", "_ = record"},
		},
		{
			Name:      "late",
			Title:     "A voice from the past",
			Situation: "A client numbers its writes, and a server keeps a record of each client's latest one. This cluster's servers recognise a copy of that write, but apply a copy of an older one.",
			Goal:      "Make it undo a write.",
			Hints: []string{
				"A network may deliver a message twice, and the second copy may be very late.",
				"Keep a copy of one put in flight until the same client has made another.",
				"Type `put kiwi 5`, repeat that message, and step until the put is acknowledged. Type `put kiwi 6`, and step until that is acknowledged too. Then press Finish and check.",
			},
			Rule: "A caller numbers its writes upwards, and has one in flight. So a lower number than the record's is a late copy, and the server refuses it.",
			Flaw: flaw{
				"server/dedup.go", "dedupTable.find",
				`return nil, protocol.FirstTime, protocol.Refuse(protocol.Invalid, "the caller has made a later write")`,
				"return nil, protocol.FirstTime, nil",
			},
		},
		{
			Name:  "lock-timeout",
			Title: "Locks that time out",
			Situation: "`transact apple 1 pear 2` sets two keys as one. It locks both, commits in a record at apple's server, and then finishes pear. " +
				"A client may die at any step, so this cluster's servers drop a lock that is a second old. They ask nobody.",
			Goal: "Make it lose half of a transaction that was acknowledged.",
			Hints: []string{
				"The client is answered at the commit. What does bee know of the transaction at that moment?",
				"Keep the finish from bee for long enough.",
				"Type `transact apple 1 pear 2`, and step until the finish is in flight. Delay it, and wait two seconds. Then press Finish and check.",
			},
			Rule: "A server cannot tell from a lock whether its transaction has committed. So it asks the record, and drops the lock only if there is none.",
			Flaw: flaw{
				"internal/ext/txn/recover.go", "Transactions.releaseIfOver",
				"if state, err := peers.ask(ctx, txn, wound); err != nil || state != protocol.NoRecord {\n\t\treturn\n\t}",
				"",
			},
		},
		{
			Name:  "stamps",
			Title: "Any lock will do",
			Situation: "`transact apple 1 pear 2` locks both keys, commits, and then sends bee a finish with pear's new value. " +
				"A finish of a key that is not locked does nothing. This cluster does not check which lock it is.",
			Goal: "Make it undo a later write.",
			Hints: []string{
				"A late copy of the finish alone does no harm, because pear is no longer locked.",
				"What would lock pear again, after the transaction is over?",
				"Type `transact apple 1 pear 2`. Step until `lock pear` is in flight, and repeat it. Step until the finish is in flight, and repeat that too. " +
					"Type `put pear 3`, and step until that is acknowledged. Then press Finish and check.",
			},
			Rule: "A server gives each lock a stamp that it never uses again. A finish names the stamp that was committed, so it means nothing to a later lock.",
			Flaw: flaw{
				"internal/ext/txn/apply.go", "Transactions.finishKey",
				"if l := t.locks[key]; l != nil && l.stamp == k.Stamp {\n\t\tt.write(tx, key, k, c.Tag, c.At)\n\t\ttx.Delete(protocol.RowID{Key: key, Column: protocol.LockColumn})\n\t}",
				"if l := t.locks[key]; l != nil {\n\t\tt.write(tx, key, k, c.Tag, c.At)\n\t\ttx.Delete(protocol.RowID{Key: key, Column: protocol.LockColumn})\n\t}",
			},
		},
	}
}
