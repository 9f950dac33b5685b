package main

// A flaw is one mistake that a reasonable person could make: the one place in
// file that reads correct is built as flawed instead.
type flaw struct{ name, file, correct, flawed string }

// A mutant is a flaw, and the pattern of the test that must catch it. With no
// pattern the whole suite is run, which takes far longer.
type mutant struct {
	flaw
	test string
}

func allMutants() (all []mutant) {
	for _, f := range flaws {
		all = append(all, mutant{flaw: f})
	}
	return append(all, aimed...)
}

var flaws = []flaw{
	{
		"no freeze", "server/handoff_send.go",
		"s.frozen.Set(span, id)",
		"_ = span",
	},
	{
		"reads served while frozen", "server/data.go",
		"PlaceAll(r.Keys)\n\tif err := s.checkServed(keys); err != nil {",
		"PlaceAll(r.Keys)\n\tif err := s.checkServed(keys); protocol.Refused(err, protocol.NotHeld) {",
	},
	{
		"changes during the copy not sent", "server/handoff_send.go",
		"changes.rows[row] = struct{}{}",
		"",
	},
	{
		"deletes during the copy not sent", "server/chunks.go",
		"err = chunks.addDeleted(id)",
		"",
	},
	{
		"unfreeze on a time-out", "server/handoff_send.go",
		"_ = s.polls.Await(ctx)",
		`if s.polls.Await(ctx) != nil {
			s.machine.mu.Lock()
			s.machine.state.frozen = newState().frozen
			s.machine.mu.Unlock()
		}`,
	},
	{
		"deduplication records left behind", "server/chunks.go",
		"for _, entry := range d.dedup {",
		"for _, entry := range (dedupTable{}) {",
	},
	{
		"an older request applied again", "server/dedup.go",
		"if !known || last.RequestID.Seq < id.Seq {",
		"if !known || last.RequestID.Seq != id.Seq {",
	},
	{
		"staged data served before the commit", "server/apply_config.go",
		"incoming[move.ID] = s.incoming[move.ID]",
		`incoming[move.ID] = s.incoming[move.ID]
		for _, span := range move.Spans {
			s.holdings.Set(span, holding{epoch: move.ID})
		}`,
	},
	{
		"the source deletes before the commit", "server/handoff_send.go",
		"return s.commit(ctx, t.move.ID)",
		`s.machine.mu.Lock()
		for _, span := range t.move.Spans {
			s.machine.state.store.NewBatch().DeleteRange(span, 1<<30)
		}
		s.machine.mu.Unlock()
		return s.commit(ctx, t.move.ID)`,
	},
	{
		"the source never deletes", "server/apply_config.go",
		"budget -= s.batch.DeleteRange(span, budget)",
		"",
	},
	{
		"a stranger is called", "internal/rpc/cluster.go",
		"peer.Cluster == tie.Cluster {",
		"peer.Cluster == tie.Cluster || true {",
	},
	{
		"a short poll reply keeps what was dropped", "internal/ext/diff/assignment.go",
		"h.Span.Start); !dropped {",
		"h.Span.Start); !dropped || len(config.Holdings) == 0 {",
	},
	{
		"a move outlives its receiver", "shardcontroller/membership.go",
		"s.closeMovesOf(gone.Name)",
		"",
	},
	{
		"a controller is believed by a server that it has forgotten", "shardcontroller/serve.go",
		"case theirs.Number == 0:",
		"case true:",
	},
	{
		"a condition is not checked", "server/data.go",
		"w.Op == protocol.Put && w.Condition == nil",
		"w.Op == protocol.Put",
	},
	{
		"tags left behind", "server/handoff_receive.go",
		"s.batch.Put(row)",
		"s.batch.Put(protocol.Row{Key: row.Key, Value: row.Value})",
	},
	{
		"a batched put is applied again", "internal/ext/batch/server.go",
		"put.RequestID, put.Values = requestID,",
		"put.RequestID, put.Values = protocol.RequestID{Caller: requestID.Caller + 1, Seq: requestID.Seq},",
	},
	{
		"a lost batch is said to have changed nothing", "internal/ext/batch/client.go",
		"case !isWrite || !rpc.MayHaveApplied(mine.err):",
		"case isWrite || !isWrite:",
	},
	{
		"acknowledge before the sync", "internal/durable/raftlog/loop.go",
		"if err := n.outlastShortage(func() error { return n.options.Disk.Append(n.hard, records) }); err != nil {",
		`hard, unsynced := n.hard, n.options.Disk
		if len(records) == 0 || len(records[0].Data) == 0 || n.snapshots.logBytes > n.options.SnapshotBytes/2 {
			time.Sleep(10 * time.Millisecond) // Only ordinary writes cut the corner, in order.
		} else {
			time.Sleep(time.Microsecond)
			n.running.Go(func() { _ = unsynced.Append(hard, records) })
			return n.storage.Append(entries)
		}
		if err := unsynced.Append(hard, records); err != nil {`,
	},
	{
		"read without confirming leadership", "internal/durable/raftlog/log.go",
		"v.alone && v.leading != nil {",
		"v.leading != nil {",
	},
	{
		"a new leader carries on its predecessor's move", "server/handoff_send.go",
		"return s.abort(ctx, open.ID)",
		`if _, err := s.log.Propose(ctx, &protocol.Freeze{Move: open.ID}); err != nil {
				return err
			}
			return s.commit(ctx, open.ID)`,
	},
	{
		"a snapshot forgets the freeze", "server/snapshot.go",
		"header.Frozen = append(header.Frozen, open.ID)",
		"",
	},
	{
		"a restarted server serves before the controller has answered", "server/server.go",
		"s.servingFrom.Store(unreachableConfig)",
		"",
	},
}

// aimed are the flaws that name their test.
var aimed = []mutant{
	// Transactions.
	{flaw{
		"the client names the transaction", "internal/ext/txn/apply.go",
		"if txn, err = t.begin(tx, txn); err != nil {",
		`txn, err = t.begin(tx, txn)
		txn.Stamp = c.RequestID.Tag()
		tx.Put(protocol.Row{Key: keys[0], Column: txn.Column, Tag: txn.Stamp})
		if err != nil {`,
	}, "TestLateBeginDoesNotReviveAnAbortedTransaction"},
	{flaw{
		"locks have no stamps of their own", "internal/ext/txn/apply.go",
		"newStamp := t.newStamp(tx)",
		"newStamp := txn.Stamp",
	}, "TestLateLockAndLateFinishWriteNothing"},
	{flaw{
		"Finish ignores the stamp", "internal/ext/txn/apply.go",
		"l != nil && l.stamp == k.Stamp {",
		"l != nil {",
	}, "TestLateLockAndLateFinishWriteNothing"},
	{flaw{
		"a committed record expires before every Finish", "internal/ext/txn/recover.go",
		"err == nil && peers.finish(ctx, writes) == nil {",
		"err == nil && (peers.finish(ctx, writes) == nil || true) {",
	}, "TestLockAndRecordOutlastAPartition/participant"},
	{flaw{
		"a lock expires when its home is silent", "internal/ext/txn/recover.go",
		"err != nil || state != protocol.NoRecord {",
		"err == nil && state != protocol.NoRecord {",
	}, "TestLockAndRecordOutlastAPartition/home"},
	{flaw{
		"locks left behind", "server/handoff_receive.go",
		"s.batch.Put(row)",
		`if row.Column != protocol.LockColumn {
			s.batch.Put(row)
		}`,
	}, "TestMoveAtEachStepWaitsForNoLock/participant"},
	{flaw{
		"a former holder says that there is no record", "internal/ext/txn/txn.go",
		"s.CheckServed(recordID(s, r.Txn).Key); err != nil {",
		"s.CheckServed(); err != nil {",
	}, "TestFormerHomeDoesNotDenyARecord"},
	{flaw{
		"a deposed leader says that there is no record", "internal/ext/txn/txn.go",
		"return t.host.ServeView(ctx, r.Config, func(",
		`view := func(look func(ext.State) (protocol.Message, error)) (reply protocol.Message, err error) {
		t.host.View(func(s ext.State) { reply, err = look(s) })
		return reply, err
	}
	return view(func(`,
	}, "TestDeposedLeaderDoesNotDenyARecord"},
	{flaw{
		"Commit leaves no deduplication record", "internal/ext/txn/apply.go",
		"decide(tx, c); err == nil {",
		"decide(tx, c); err == nil && c.Txn.Stamp == 0 {",
	}, "TestMessageLostAtEachStep/afterCommit"},
	{flaw{
		"one command has its own request ID", "client/ext_attempt.go",
		"return a.sendCommit(ctx, to, protocol.CommitTxn{RequestID: a.id,",
		"return a.sendCommit(ctx, to, protocol.CommitTxn{RequestID: protocol.RequestID{Caller: a.id.Caller + 1, Seq: a.id.Seq},",
	}, "TestOneCommandIsRetriedAfterItsRangeHasSplit"},
	{flaw{
		"a Get passes a lock", "internal/ext/txn/apply.go",
		"l != nil && l.MayWrite {",
		"l != nil && l.MayWrite && r.Bare {",
	}, "TestPlainCallsSeeACommitThatIsNotYetFinished"},
	{flaw{
		"the second read pass ignores locks", "internal/ext/txn/apply.go",
		"l != nil && l.MayWrite {",
		"l != nil && l.MayWrite && !r.Bare {",
	}, "TestReaderDoesNotSeeHalfOfACommit"},
	{flaw{
		"absence has no version", "internal/ext/txn/absences.go",
		"return uint64(high)<<32 | uint64(low)",
		"return max(1, 0*uint64(high+low))",
	}, "TestReaderNoticesAKeyThatCameAndWent"},
	// Expiry.
	{flaw{
		"a read only hides an overdue key", "internal/ext/expiry/expiry.go",
		"overdue = append(overdue, key)",
		"results[i] = protocol.Result{}",
	}, "TestKeySeenGoneStaysGoneUnderASlowerClock"},
	{flaw{
		"a sweep does not look at the deadline again", "internal/ext/expiry/expiry.go",
		"l.DeleteIfOverdue(tx, key, c.Now)",
		"l.DeleteIfOverdue(tx, key, 1<<63)",
	}, "TestSweepSparesAKeyThatWasExtendedSinceItWasPicked"},
	{flaw{
		"a retry extends a lifetime", "internal/ext/expiry/expiry.go",
		"row.Tag != old.Tag && (",
		"row.Key == old.Key && (",
	}, "TestRetryDoesNotExtendALifetime"},
	{flaw{
		"a locked key expires", "internal/ext/expiry/expiry.go",
		"return !locked && err == nil",
		"return (!locked || true) && err == nil",
	}, "TestExpirySkipsALockedKey"},
	{flaw{
		"a step of the wall clock is believed", "internal/ext/expiry/clock.go",
		"min(max(behind, -most), most)",
		"behind + 0*most",
	}, "TestStepOfTheClockExpiresNothing"},
	// Backups.
	{flaw{
		"the cut does not confirm its pause", "internal/ext/cut/cut.go",
		"if now != taken.takenAt {",
		"if now != taken.takenAt && false {",
	}, "TestBackupOutlastsItsPause"},
	{flaw{
		"a deposed leader confirms a cut", "internal/ext/cut/cut.go",
		"c.host.Log().Confirm(ctx); err != nil",
		"ctx.Err(); err != nil",
	}, "TestDeposedLeaderDoesNotConfirmACut"},
	// Growing and shrinking.
	{flaw{
		"a new member votes before it has caught up", "internal/durable/raftlog/resize.go",
		"n.proposeChange(raftpb.ConfChangeAddLearnerNode, r.New)",
		"n.proposeChange(raftpb.ConfChangeAddNode, r.New)",
	}, "TestNewcomerHoldsUpNoWriteWhileItCatchesUp"},
	{flaw{
		"a grown server believes its flags", "internal/durable/raftlog/roster.go",
		"if len(n.roster.Members) == 0 {",
		"if len(n.options.Members) > 0 {",
	}, "TestFounderNoLongerCommitsAlone"},
	// Following.
	{flaw{
		"a follower is not told of deletions", "internal/ext/follow/changes.go",
		"if !l.isOpen.Load() ||",
		"if !l.isOpen.Load() || !change.Exists ||",
	}, "TestFollowerHearsOfEachKindOfChangeAtOnce"},
	{flaw{
		"a follower falls off the list unnoticed", "internal/ext/follow/changes.go",
		"if next < l.first || next > end {",
		"if next = max(next, l.first); next > end {",
	}, "TestFollowerCatchesUpWithWhatItMissed/overflow"},
	{flaw{
		"a new scan does not tell what has gone", "client/ext_follow.go",
		"n.deleted = append(n.deleted, key)",
		"",
	}, "TestFollowerCatchesUpWithWhatItMissed/away"},
}
