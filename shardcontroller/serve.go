package shardcontroller

import (
	"context"
	"fmt"
	"slices"
	"time"

	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// This file answers requests. Some decisions depend on who is up, and so on a
// clock, which the state may not read. They are made here, and each ends in a
// command that carries its conclusion to the state.

// maxGrantAttempts bounds a poll that races one Move after another.
const maxGrantAttempts = 4

// A term is the controller while it leads: its state, and what it has heard.
type term struct {
	*Controller
	presence *presence
}

// handle is where every request enters the controller. It answers only as a
// confirmed leader, because servers delete data on its word.
func (c *Controller) handle(ctx context.Context, request protocol.Message) (protocol.Message, error) {
	if r, forLog := request.(protocol.LogRequest); forLog {
		return c.log.Handle(ctx, r)
	}
	if err := c.log.Confirm(ctx); err != nil {
		return nil, err
	}
	t, err := c.awaitTerm(ctx)
	if err != nil {
		return nil, err
	}
	return t.handle(ctx, request)
}

// awaitTerm waits a moment for a new leader to log the start of its term.
func (c *Controller) awaitTerm(ctx context.Context) (term, error) {
	t := term{c, c.presence.Load()}
	if t.presence != nil {
		return t, nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	err := c.termStarted.Until(ctx, func() bool {
		t.presence = c.presence.Load()
		return t.presence != nil
	})
	if err != nil {
		return t, protocol.Refuse(protocol.Busy, "the controller is starting")
	}
	return t, nil
}

func (t term) handle(ctx context.Context, request protocol.Message) (protocol.Message, error) {
	switch r := request.(type) {
	case *protocol.Query:
		return t.query(ctx, r.Have)
	case *protocol.QueryStatus:
		return t.readEverything(ctx, func(*state) protocol.Message { return t.status() })
	case *protocol.Join:
		return t.join(ctx, r)
	case *protocol.Leave:
		return t.leave(ctx, r)
	case *protocol.Move:
		r.Server = t.listedName(ctx, r.Server)
		return t.propose(ctx, r)
	case *protocol.Balance:
		return t.propose(ctx, r)
	case *protocol.Poll:
		return t.poll(ctx, r)
	case *protocol.CheckIn:
		t.presence.recordCheckIn(r.Sender.Group)
		return t.checkIn(r.Sender)
	case *protocol.Register:
		return t.register(ctx, r)
	case *protocol.Begin:
		return t.begin(ctx, r)
	case *protocol.Commit:
		return t.proposeFor(ctx, r.Sender, r)
	case *protocol.Abort:
		return t.proposeFor(ctx, r.Sender, r)
	case *protocol.Quit:
		return t.proposeFor(ctx, r.Sender, r)
	}
	for _, extension := range read(t.state, func(s *state) []extension { return s.extensions }) {
		if reply, err := extension.handle(ctx, t, request); reply != nil || err != nil {
			return reply, err
		}
	}
	return nil, protocol.Refuse(protocol.Invalid, "%s is a shardcontroller, not a server; use client with it, or give a server's address", t.address)
}

// query returns a config that was current at some moment during the call.
func (t term) query(ctx context.Context, have protocol.Version) (protocol.Message, error) {
	wanted := read(t.state, (*state).version)
	if have == wanted {
		return &protocol.Done{}, nil
	}
	built := t.config.Load()
	if built == nil || built.Version.Number < wanted.Number {
		var err error
		built, err = protocol.Expect[*protocol.Config](t.readEverything(ctx, func(*state) protocol.Message { return t.currentConfig() }))
		if err != nil {
			return nil, err
		}
	}
	config := *built
	config.Durable = t.log.Durable() && rpc.CallerVersion(ctx) > protocol.Version1
	return &config, nil
}

// currentConfig builds each config once, however many ask for it. The caller
// holds the state's lock, and must not change the result.
func (t term) currentConfig() *protocol.Config {
	if built := t.config.Load(); built == nil || built.Version != t.state.version() {
		t.config.Store(t.state.query())
	}
	return t.config.Load()
}

// propose is how the config changes, once the term has started.
func (t term) propose(ctx context.Context, command protocol.Message) (protocol.Message, error) {
	if err := t.presence.checkHalted(); err != nil {
		return nil, err
	}
	description := read(t.state, func(s *state) string { return s.describe(command) })
	changed, err := protocol.Expect[*protocol.Changed](t.log.Propose(ctx, command))
	if err != nil {
		return nil, err
	}
	if description != "" {
		t.logger.Info(fmt.Sprintf("config %d: %s", changed.Number, description), "event", "config")
	}
	return changed, nil
}

func (t term) join(ctx context.Context, r *protocol.Join) (protocol.Message, error) {
	// An address is only a name here, but a word that is neither one nor a
	// running server's name is surely a typing mistake.
	address, err := rpc.ParseAddress(r.Server)
	if err == nil {
		r.Server = t.heardName(ctx, address)
	} else if !t.presence.polling(r.Server) {
		return nil, protocol.Refuse(protocol.Invalid, "%v", err)
	}
	return t.propose(ctx, r)
}

func (t term) leave(ctx context.Context, r *protocol.Leave) (protocol.Message, error) {
	if r.ID == 0 { // A server that leaves by itself knows its name.
		r.Server = t.listedName(ctx, r.Server)
	}
	if r.Force && t.isUp(r.Server) {
		return nil, protocol.Refuse(protocol.Invalid, "%s polled a moment ago, so it may be running; stop it and wait 2 s, or leave without --force", r.Server)
	}
	r.Successor = ""
	if r.ID != 0 {
		r.Successor = t.firstUp(r.Server)
	}
	return t.propose(ctx, r)
}

func (t term) register(ctx context.Context, r *protocol.Register) (protocol.Message, error) {
	name := r.Sender.Group.Name
	if known, _ := t.server(name); known.ID != r.Sender.Group.ID && !known.durable && t.presence.up(known.Group) {
		return nil, protocol.Refuse(protocol.Busy, "another process polled as %s a moment ago", name)
	}
	reply, err := t.proposeFor(ctx, r.Sender, r)
	if err == nil && !t.presence.polling(name) {
		t.presence.record(&protocol.Poll{Sender: r.Sender})
	}
	return reply, err
}

// checkIn returns the oldest config that has the sender's current assignment.
func (t term) checkIn(sender protocol.Sender) (protocol.Message, error) {
	if err := t.admit(sender); err != nil {
		return nil, err
	}
	t.state.mu.RLock()
	defer t.state.mu.RUnlock()
	switch known := t.state.servers[sender.Group.Name]; {
	case known == nil:
		return &protocol.Changed{Number: t.state.number}, nil
	case known.ID != 0 && known.ID != sender.Group.ID:
		return nil, protocol.Refuse(protocol.Expelled, "another server has taken the place of %s", known.Name)
	default:
		return &protocol.Changed{Number: known.changed}, nil
	}
}

// poll brings the config up to date with what the server reports, and returns its
// assignment. An idle poll costs a few lookups, whatever the cluster's size.
func (t term) poll(ctx context.Context, r *protocol.Poll) (protocol.Message, error) {
	if _, err := t.checkIn(r.Sender); err != nil {
		return nil, err
	}
	group := r.Sender.Group
	known, listed := t.server(group.Name)
	if listed && known.ID == 0 && r.Sender.Version.Number < known.changed {
		// An operator has joined this name, and no process has it yet. This may be a
		// dead one's delayed poll. A live one proves itself by polling with a newer config.
		return read(t.state, func(s *state) *protocol.Assignment {
			return &protocol.Assignment{Version: s.version(), Placement: s.placement, Joined: known.joined}
		}), nil
	}
	t.presence.record(r)
	var commands []protocol.Message
	if listed {
		commands = t.consequences(known, r)
	}
	for range maxGrantAttempts {
		for _, command := range commands {
			// Busy only means that another poll got there first.
			if _, err := t.propose(ctx, command); err != nil && !protocol.Refused(err, protocol.Busy) {
				return nil, err
			}
		}
		assignment, ungranted, err := t.assignmentFor(r.Sender)
		if err != nil {
			return nil, err
		}
		if !ungranted || t.isCleaningUp(group.Name) {
			return assignment, nil
		}
		commands = []protocol.Message{&protocol.Grant{Group: group}}
	}
	return nil, protocol.Refuse(protocol.Busy, "the configuration keeps changing")
}

// assignmentFor returns the sender's assignment, and whether the sender is due a
// grant. Both are decided under one lock, so that a server does not seem to have
// caught up while it owns a span that it does not serve.
func (t term) assignmentFor(sender protocol.Sender) (assignment *protocol.Assignment, ungranted bool, err error) {
	s, name := t.state, sender.Group.Name
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.servers[name] != nil && s.find(sender.Group) == nil || s.expelled[sender.Group.ID] {
		return nil, false, protocol.Refuse(protocol.Busy, "the membership changed during the poll")
	}
	assignment = s.assignment(name, sender.Version.Number)
	return assignment, s.unheld.Count(name) > 0, nil
}

// isCleaningUp reports whether a server may still have rows of a move that was
// aborted. A grant waits until they are gone. A granted span starts empty, so the
// server would otherwise delete them in one step, and serve nothing meanwhile.
func (t term) isCleaningUp(name string) bool {
	known, _ := t.server(name)
	return t.presence.cleanAsOf(name) < known.abortedIn
}

// consequences returns the commands that a poll calls for.
func (t term) consequences(known server, r *protocol.Poll) (commands []protocol.Message) {
	group := r.Sender.Group
	if known.ID == 0 || !slices.Equal(known.Members, group.Members) {
		commands = append(commands, &protocol.Recognize{Sender: r.Sender})
	}
	if len(r.Lost) > 0 {
		commands = append(commands, &protocol.RecordLoss{Server: group.Name, Lost: r.Lost})
	}
	if !known.joined && (known.leftByItself || r.Exiting) {
		if redirect := t.redirect(group.Name, r.Exiting); redirect != nil {
			commands = append(commands, redirect)
		}
	}
	return commands
}

// redirect returns the command that unblocks a leaving server's drain, if that
// is stuck and another server is up.
func (t term) redirect(leaver string, exiting bool) *protocol.Redirect {
	c := &protocol.Redirect{Server: leaver, Successor: t.firstUp(leaver)}
	t.state.mu.RLock()
	defer t.state.mu.RUnlock()
	for _, owner := range t.state.owedBy(leaver) {
		if !t.presence.up(t.state.servers[owner].Group) {
			c.Down = append(c.Down, owner)
		}
	}
	if exiting {
		c.Down = append(c.Down, "")
	}
	for _, r := range t.state.misplaced.Of(leaver) {
		if c.Successor != "" && slices.Contains(c.Down, r.owner) {
			return c
		}
	}
	return nil
}

// tidy aborts stalled moves and forgets drained servers.
func (t term) tidy(ctx context.Context) {
	var commands []protocol.Message
	t.state.mu.RLock()
	for _, id := range t.presence.stalled(t.state) {
		commands = append(commands, &protocol.Abort{Move: id})
	}
	for name, known := range t.state.servers {
		if !known.joined && t.caughtUp(known) && t.state.holdings.Count(name) == 0 {
			commands = append(commands, &protocol.Retire{Server: name})
		}
	}
	t.state.mu.RUnlock()
	for _, command := range commands {
		_, _ = t.propose(ctx, command) // If it still matters, the next round tries again.
	}
	if t.alsoTidy != nil {
		t.alsoTidy(ctx, t)
	}
}

// caughtUp reports whether a server has acted on its latest assignment, or is down
// and so will not.
func (t term) caughtUp(known *server) bool {
	poll, up := t.presence.last(known.Group)
	if known.ID == 0 {
		return !t.presence.polling(known.Name)
	}
	return !up || poll.Sender.Version.Number >= known.changed && !poll.Collecting
}

func (t term) proposeFor(ctx context.Context, sender protocol.Sender, command protocol.Message) (protocol.Message, error) {
	if err := t.admit(sender); err != nil {
		return nil, err
	}
	return t.propose(ctx, command)
}

// admit refuses a server whose past this controller does not know. To such a
// server our config would look like an order to delete its keys.
func (t term) admit(sender protocol.Sender) error {
	t.state.mu.RLock()
	defer t.state.mu.RUnlock()
	name, theirs := sender.Group.Name, sender.Version
	switch {
	case sender.Group.ID == 0:
		return protocol.Refuse(protocol.Invalid, "the server has no ID")
	case t.state.expelled[sender.Group.ID]:
		return protocol.Refuse(protocol.Expelled, "this %s was forced out or replaced, and its ranges have gone on without it", name)
	case theirs.Number == 0 && sender.Durable && !t.log.Durable():
		return protocol.Refuse(protocol.Invalid, "the controller keeps nothing on disk, so a restart would strand this server's data; start it with --data-dir too")
	case theirs.Number == 0:
		// A new server has no past.
	case theirs.Cluster != t.state.version().Cluster:
		warning := fmt.Sprintf("%.300s belongs to a cluster that this controller does not know; if the controller was restarted, kvctl rescue saves that server's keys", name)
		if t.presence.warn(warning) {
			t.logger.Warn(warning, "event", "stranger")
		}
		return protocol.Refuse(protocol.WrongCluster, "the controller has forgotten this cluster, or serves another")
	case !t.state.made(theirs):
		why := protocol.Refuse(protocol.RolledBack, "the controller has gone back in time (%.300s has config %d, which it never made) and will change nothing; restart it from its newest data directory", name, theirs.Number)
		if t.presence.halt(why) {
			t.logger.Error(why.Reason, "event", "halted")
		}
	}
	return t.presence.checkHalted()
}

// server returns a copy of a server's entry.
func (t term) server(name string) (entry server, listed bool) {
	t.state.mu.RLock()
	defer t.state.mu.RUnlock()
	if known := t.state.servers[name]; known != nil {
		return *known, true
	}
	return server{}, false
}

func (t term) isUp(name string) bool {
	known, _ := t.server(name)
	return t.presence.up(known.Group)
}

// firstUp returns the first server in byte order that is up, or "".
func (t term) firstUp(except string) string {
	for _, name := range read(t.state, (*state).memberNames) {
		if name != except && t.isUp(name) {
			return name
		}
	}
	return ""
}
