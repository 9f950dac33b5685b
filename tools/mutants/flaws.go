package main

// A flaw is one mistake that a reasonable person could make: the one place in
// file that reads correct is built as flawed instead.
type flaw struct{ name, file, correct, flawed string }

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
		"a short poll reply keeps what was dropped", "internal/ext/diff/diff.go",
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
		"if l.alone() && l.view.Load().leading != nil {",
		"if l.view.Load().leading != nil {",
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
