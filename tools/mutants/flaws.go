package main

// A flaw is one mistake that a reasonable person could make: the one place in
// file that reads correct is built as flawed instead.
type flaw struct{ name, file, correct, flawed string }

var flaws = []flaw{
	{
		"no freeze", "server/move.go",
		"s.frozen.Set(span, id)",
		"_ = span",
	},
	{
		"reads served while frozen", "server/state.go",
		"if err := s.admit(keys); err != nil {",
		"if err := s.admit(keys); protocol.Refused(err, protocol.NotHeld) {",
	},
	{
		"changes during the copy not sent", "server/move.go",
		"c.keys[key], c.callers[caller] = struct{}{}, struct{}{}",
		"c.callers[caller] = struct{}{}",
	},
	{
		"deletes during the copy not sent", "server/transfer.go",
		"t.chunk.Deleted = append(t.chunk.Deleted, key)",
		"",
	},
	{
		"thaw on a time-out", "server/handoff.go",
		"_ = s.polls.Await(ctx)",
		`if s.polls.Await(ctx) != nil {
			s.state.mu.Lock()
			s.state.frozen = newState().frozen
			s.state.mu.Unlock()
		}`,
	},
	{
		"receipts left behind", "server/transfer.go",
		"for _, r := range d.receipts {",
		"for _, r := range (receipts{}) {",
	},
	{
		"an older ticket applied again", "server/receipts.go",
		"if !known || last.Ticket.Seq < ticket.Seq {",
		"if !known || last.Ticket.Seq != ticket.Seq {",
	},
	{
		"staged data served before the commit", "server/adopt.go",
		"incoming[move.ID] = staged",
		`incoming[move.ID] = staged
		for _, span := range move.Spans {
			s.holdings.Set(span, holding{epoch: move.ID})
		}`,
	},
	{
		"the source deletes before the commit", "server/handoff.go",
		"return s.commit(ctx, t.move.ID)",
		`s.state.mu.Lock()
		for _, span := range t.move.Spans {
			s.state.store.deleteSome(span, 1<<30)
		}
		s.state.mu.Unlock()
		return s.commit(ctx, t.move.ID)`,
	},
	{
		"the source never deletes", "server/adopt.go",
		"budget -= s.store.deleteSome(span, budget);",
		"",
	},
	{
		"a move outlives its receiver", "shardcontroller/membership.go",
		"s.closeMovesOf(gone.Name)",
		"",
	},
	{
		"a controller is believed by a server that it has forgotten", "shardcontroller/service.go",
		"case theirs.Number == 0:",
		"case true:",
	},
	{
		"a condition is not checked", "server/write.go",
		"w.Op == protocol.Put && w.Condition == nil",
		"w.Op == protocol.Put",
	},
	{
		"tags left behind", "server/receive.go",
		"s.store.put(item)",
		"s.store.put(protocol.Row{Key: item.Key, Value: item.Value})",
	},
	{
		"a bundled put is applied again", "server/bundle.go",
		"put := protocol.Write{Ticket: ticket,",
		"put := protocol.Write{Ticket: protocol.Ticket{Caller: ticket.Caller + 1, Seq: ticket.Seq},",
	},
	{
		"a lost bundle is said to have changed nothing", "internal/rpc/bundle.go",
		"case !isWrite || !MayHaveApplied(b.err):",
		"case isWrite || !isWrite:",
	},
	{
		"acknowledge before the sync", "internal/durable/raftlog/loop.go",
		"if err := n.options.Disk.Append(n.hard, records); err != nil {",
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
		"if l.alone() && l.view.Load().reign != nil {",
		"if l.view.Load().reign != nil {",
	},
	{
		"a new leader carries on its predecessor's move", "server/handoff.go",
		"return s.abort(ctx, open.ID)",
		`if _, err := s.log.Propose(ctx, &protocol.Freeze{Move: open.ID}); err != nil {
				return err
			}
			return s.commit(ctx, open.ID)`,
	},
	{
		"a snapshot forgets the freeze", "server/snapshot.go",
		"header.Frozen = append(header.Frozen, move.ID)",
		"",
	},
	{
		"a restarted server serves before the controller has answered", "server/server.go",
		"s.servingFrom.Store(never)",
		"",
	},
}
