package shardcontroller

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

// This file puts the cluster into words, for status and for the log.

func (t term) status() *protocol.Status {
	s := t.state
	status := &protocol.Status{Number: s.number, Placement: s.placement, Controller: t.log.Health(), Losses: slices.Clone(s.losses), Warnings: t.presence.currentWarnings()}
	slices.Sort(status.Warnings)
	if status.Controller.ReadOnly() {
		status.Warnings = append(status.Warnings, cannotWrite("the controller", status.Controller))
	}
	for _, name := range slices.Sorted(maps.Keys(s.servers)) {
		known := s.servers[name]
		poll, up := t.presence.last(known.Group)
		status.Pending = append(status.Pending, t.pending(known, s.misplacedAt(name))...)
		line := poll.Status(name, "up")
		line.Keys = t.keysHeld(known, poll)
		if !up || poll.Health.Members == nil {
			line.Health = protocol.Unheard(known.Group)
			line.Health.Term = poll.Health.Term
		}
		switch {
		case !up:
			line.State = "down"
		case poll.Health.ReadOnly():
			status.Warnings = append(status.Warnings, cannotWrite(name, poll.Health))
		case !known.joined:
			line.State = "draining"
		}
		if known.joined || s.holdings.Count(name) > 0 {
			status.Servers = append(status.Servers, line)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(s.moves)) {
		sent := t.presence.sent(id)
		status.Moves = append(status.Moves, protocol.MoveStatus{Move: s.moves[id], Keys: sent.Tally.Keys, Frozen: sent.Frozen})
	}
	return status
}

// keysHeld returns how many keys a server has. Just after a move, the sender's poll
// still counts the keys that it gave away, and so does the receiver's. To count
// them once, this goes by where the sender's keys lay, which is an estimate.
func (t term) keysHeld(known *server, poll *protocol.Poll) uint64 {
	buckets := poll.Load.Stored
	upToDate := !poll.Collecting && poll.Sender.Version.Number >= known.changed
	if upToDate || len(buckets) == 0 && !poll.Load.Current {
		return poll.Keys
	}
	held := keyspace.SetOf(t.state.heldBy(known.Name))
	gone := func(bucket protocol.KeyBucket) bool { return !held.Has(bucket.Start) }
	if !poll.Collecting && !slices.ContainsFunc(buckets, gone) {
		return poll.Keys
	}
	var keys uint64
	for i, bucket := range buckets {
		// A bucket reaches to the next one, so it may be cut by the edge of the move.
		next := buckets[min(i+1, len(buckets)-1)]
		if !gone(bucket) && !gone(next) {
			keys += bucket.Keys
		}
	}
	return min(keys, poll.Keys)
}

// byOwner is one holder's misplaced spans. The empty name stands for no owner.
type byOwner map[string][]keyspace.Span

func (s *state) misplacedAt(holder string) byOwner {
	owed := byOwner{}
	for span, r := range s.misplaced.Of(holder) {
		owed[r.owner] = keyspace.Extend(owed[r.owner], span)
	}
	return owed
}

// Past this many moves from one server, those that only wait their turn are just counted.
const maxListedMoves = 10

// pending says what must still happen at one server before the cluster is settled.
func (t term) pending(holder *server, owed byOwner) (sentences []string) {
	poll, up := t.presence.last(holder.Group)
	var unlisted int
	for _, owner := range slices.Sorted(maps.Keys(owed)) {
		isOrdinary := owner != "" && t.presence.up(t.state.servers[owner].Group)
		if isOrdinary && len(sentences) >= maxListedMoves {
			unlisted++
			continue
		}
		spans := t.state.placement.Summarize(owed[owner])
		sentence := fmt.Sprintf("%s to move from %s to %s", spans, holder.Name, owner)
		switch {
		case owner == "" && poll.Keys == 0:
			continue
		case owner == "":
			sentence = fmt.Sprintf("an owner for %s, which %s still holds; assign one with move or balance", spans, holder.Name)
		case !up:
			sentence += t.adviseOnSilence(holder)
		case !t.presence.up(t.state.servers[owner].Group):
			sentence += fmt.Sprintf("; %s is down: start it, or move the range elsewhere", owner)
		default:
			sentence += t.blameDisks(holder, t.state.servers[owner])
		}
		sentences = append(sentences, sentence)
	}
	if unlisted > 0 {
		sentences = append(sentences, fmt.Sprintf("%d more moves from %s", unlisted, holder.Name))
	}
	if len(sentences) == 0 && !t.caughtUp(holder) {
		sentences = append(sentences, holder.Name+" to adopt the latest configuration"+t.blameDisks(holder))
	}
	return sentences
}

// adviseOnSilence ends a pending sentence about a holder that does not poll. A
// controller on disk may have new addresses, so the holder may only have lost its way.
func (t term) adviseOnSilence(holder *server) string {
	if !t.log.Durable() {
		return fmt.Sprintf("; %s is down: start it, or give up its data with leave --force", holder.Name)
	}
	addresses := strings.Join(t.log.Health().Addresses(), ",")
	advice := "start it, or restart it with those addresses"
	if !holder.durable {
		advice = "if it is running, keep it so, and mend the network or add a member of the controller at an address that it knows"
	}
	return fmt.Sprintf("; %s is down, or cannot reach the controller at %s: %s; only if its data is gone for good, use leave --force", holder.Name, addresses, advice)
}

// blameDisks ends a pending sentence, if the disk of one of the servers or of the
// controller is why nothing happens.
func (t term) blameDisks(servers ...*server) string {
	for _, known := range servers {
		if poll, _ := t.presence.last(known.Group); poll.Health.ReadOnly() {
			return "; " + cannotWrite(known.Name, poll.Health)
		}
	}
	if health := t.log.Health(); health.ReadOnly() {
		return "; " + cannotWrite("the controller", health)
	}
	return ""
}

func cannotWrite(who string, health protocol.Health) string {
	cause := "its disk is full or has failed"
	if health.FilesDeleted {
		cause = "its data directory has been deleted or moved"
	}
	return who + " takes no writes, because " + cause + "; its log says what to do"
}

// describe tells what command will have done if it succeeds, or returns "" if
// that is of no interest.
func (s *state) describe(command protocol.Message) string {
	switch c := command.(type) {
	case *protocol.Join:
		return c.Server + " joined"
	case *protocol.Register:
		name := c.Sender.Group.Name
		if known := s.servers[name]; known != nil && known.ID != 0 && known.ID != c.Sender.Group.ID {
			return name + " came back empty" + s.describeLoss(name, c.UnusedID)
		}
		return name + " joined"
	case *protocol.Leave:
		if c.Force {
			return c.Server + " was forced out" + s.describeLoss(c.Server, c.UnusedID)
		}
		return c.Server + " left"
	case *protocol.Quit:
		if c.Keys > 0 {
			return c.Sender.Group.Name + " stopped" + s.describeLoss(c.Sender.Group.Name, 0)
		}
	case *protocol.RecordLoss:
		return c.Server + " has no data for some of its ranges; status lists the loss"
	case *protocol.Move:
		return fmt.Sprintf("%s now owns %s", c.Server, s.placement.Summarize(c.Spans))
	case *protocol.Balance:
		return "the keyspace is split evenly"
	case *protocol.Redirect:
		return fmt.Sprintf("%s drains to %s, which is up", c.Server, c.Successor)
	case *protocol.Commit:
		move := s.moves[c.Move]
		return fmt.Sprintf("move %d committed: %s now holds %s", c.Move, move.To.Name, s.placement.Summarize(move.Spans))
	case *protocol.Abort:
		move := s.moves[c.Move]
		return fmt.Sprintf("move %d aborted: %s keeps %s", c.Move, move.From.Name, s.placement.Summarize(move.Spans))
	}
	for _, extension := range s.extensions {
		if description := extension.describe(command); description != "" {
			return description
		}
	}
	return ""
}

func (s *state) describeLoss(name string, unusedID uint64) string {
	if held := s.heldBy(name); len(held) > 0 && s.servers[name].ID != unusedID {
		return "; the keys in " + s.placement.Summarize(held) + " are lost"
	}
	return ""
}
