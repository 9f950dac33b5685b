package resp

import (
	"fmt"
	"strings"

	"shardkv/internal/ext/edit"
	"shardkv/internal/gateway/reply"
	"shardkv/internal/keyspace"
)

// A session is what a connection remembers between commands. It belongs to the
// connection's reader, and a job may use only its Server and held.
type session struct {
	*Server
	// held counts the memory of blocks, watched keys and transactions. It is apart from the
	// connection's own account, whose reader waits for memory that only an EXEC could free.
	held *account

	id        int64
	needsAuth bool // it has yet to give the token
	version   reply.Version
	name      string
	block     *block     // nil outside MULTI
	watched   *watchList // nil if no key is watched
	quit      bool
}

func (s *Server) newSession(id int64) *session {
	return &session{Server: s, held: newAccount(s.memory), id: id, needsAuth: s.token != nil, version: reply.RESP2}
}

func (s *session) reset([]string) reply.Value {
	s.endBlock()
	s.needsAuth, s.version, s.name = s.token != nil, reply.RESP2, ""
	return reply.Status("RESET")
}

func (s *session) hangUp([]string) reply.Value {
	s.quit = true
	return reply.OK()
}

// hello changes nothing unless all of it is accepted.
func (s *session) hello(words []string) reply.Value {
	next, args := *s, words[1:]
	if len(args) > 0 {
		n, ok := keyspace.ParseInteger(args[0])
		if !ok {
			return reply.Failure("Protocol version is not an integer or out of range")
		}
		next.version = reply.Version(n)
		args = args[1:]
		if next.version != reply.RESP2 && next.version != reply.RESP3 {
			return reply.Error("NOPROTO unsupported protocol version")
		}
	}
	for len(args) > 0 {
		var r reply.Value
		r, args = next.helloOption(args)
		if r.IsError() {
			return r
		}
	}
	if next.needsAuth {
		return reply.Error("NOAUTH Authentication required; send AUTH first, or HELLO 3 AUTH default TOKEN")
	}
	s.needsAuth, s.version, s.name = false, next.version, next.name
	return reply.Map(
		reply.Bulk("server"), reply.Bulk("shardkv"),
		reply.Bulk("version"), reply.Bulk(redisVersion),
		reply.Bulk("proto"), reply.Integer(int64(s.version)),
		reply.Bulk("id"), reply.Integer(s.id),
		reply.Bulk("mode"), reply.Bulk("standalone"),
		reply.Bulk("role"), reply.Bulk("master"),
		reply.Bulk("modules"), reply.Array(),
	)
}

func (s *session) helloOption(args []string) (r reply.Value, rest []string) {
	switch {
	case strings.EqualFold(args[0], "auth") && len(args) >= 3:
		return s.authenticate(args[1], args[2]), args[3:]
	case strings.EqualFold(args[0], "setname") && len(args) >= 2:
		return s.setName(args[1]), args[2:]
	}
	return reply.Failure("Syntax error in HELLO option; use AUTH user password, or SETNAME name"), nil
}

func (*session) ping(words []string) reply.Value {
	switch len(words) {
	case 1:
		return reply.Status("PONG")
	case 2:
		return reply.Bulk(words[1])
	}
	return wrongArity("ping")
}

func (*session) echo(words []string) reply.Value { return reply.Bulk(words[1]) }

func (*session) selectDatabase(words []string) reply.Value { return checkDatabase(words[1]) }

// client takes only labels. To accept TRACKING, say, and send no invalidations
// would leave a client's cache stale for ever.
func (s *session) client(words []string) reply.Value {
	args := words[1:]
	is := func(name string, count int) bool { return strings.EqualFold(args[0], name) && len(args) == 1+count }
	switch {
	case is("id", 0):
		return reply.Integer(s.id)
	case is("getname", 0) && s.name == "":
		return reply.Null()
	case is("getname", 0):
		return reply.Bulk(s.name)
	case is("setname", 1):
		return s.setName(args[1])
	case is("setinfo", 2):
		return reply.OK()
	}
	return unknownSubcommand(words, "CLIENT has only ID, GETNAME, SETNAME and SETINFO")
}

func (s *session) setName(name string) reply.Value {
	if len(name) > maxNameBytes {
		return reply.Failure("a client name is over %d bytes; use a shorter one", maxNameBytes)
	}
	if strings.ContainsFunc(name, func(r rune) bool { return r < '!' || r > '~' }) {
		return reply.Failure("Client names cannot contain spaces, newlines or special characters.")
	}
	s.name = name
	return reply.OK()
}

// defaultUser is the only user, and the one that AUTH means if it names none.
const defaultUser = "default"

var (
	errNeverAuthenticated = fmt.Errorf("it did not authenticate within %v", authTimeout)
	errTooManyCommands    = fmt.Errorf("it sent %d commands without authenticating", maxCommandsBeforeAuth)
)

func (s *session) auth(words []string) reply.Value {
	switch {
	case len(words) == 2 && s.token == nil:
		return reply.Failure("AUTH <password> called without any password configured for the default user. Are you sure your configuration is correct?")
	case len(words) == 2:
		return s.authenticate(defaultUser, words[1])
	case len(words) == 3:
		return s.authenticate(words[1], words[2])
	}
	return edit.SyntaxError()
}

// authenticate leaves the session as it was if it fails. As in Redis, a user
// who has no password may give any.
func (s *session) authenticate(user, password string) reply.Value {
	if (s.token != nil && !s.token.Matches(password)) || user != defaultUser {
		return reply.Error("WRONGPASS invalid username-password pair or user is disabled.")
	}
	s.needsAuth = false
	return reply.OK()
}
