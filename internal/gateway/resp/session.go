package resp

import (
	"fmt"
	"strings"

	"shardkv/client"
	"shardkv/internal/ext/metrics"
	"shardkv/internal/keyspace"
	"shardkv/internal/security/token"
)

// redisVersion is the Redis whose replies ours match. Clients choose features by it.
const redisVersion = "7.0.0"

// A session is what a connection remembers between commands.
type session struct {
	commands  commandTable
	token     *token.Token
	needsAuth bool // it has yet to give the token

	id      int64
	version version
	name    string
	inMulti bool
	quit    bool
}

func (s *Server) newSession(id int64) *session {
	return &session{commands: s.commands, token: s.token, needsAuth: s.token != nil, id: id, version: resp2}
}

// hello changes nothing unless all of it is accepted.
func (s *session) hello(args []string) reply {
	next := *s
	if len(args) > 0 {
		n, ok := keyspace.ParseInteger(args[0])
		if !ok {
			return failure("Protocol version is not an integer or out of range")
		}
		next.version = version(n)
		args = args[1:]
		if next.version != resp2 && next.version != resp3 {
			return coded("NOPROTO", "unsupported protocol version")
		}
	}
	for len(args) > 0 {
		var r reply
		r, args = next.helloOption(args)
		if r.kind == errorKind {
			return r
		}
	}
	if next.needsAuth {
		return denied("NOAUTH", "Authentication required; send AUTH first, or HELLO 3 AUTH default TOKEN")
	}
	*s = next
	return mapping(
		bulk("server"), bulk("shardkv"),
		bulk("version"), bulk(redisVersion),
		bulk("proto"), integer(int64(s.version)),
		bulk("id"), integer(s.id),
		bulk("mode"), bulk("standalone"),
		bulk("role"), bulk("master"),
		bulk("modules"), array(),
	)
}

func (s *session) helloOption(args []string) (r reply, rest []string) {
	switch {
	case strings.EqualFold(args[0], "auth") && len(args) >= 3:
		return s.authenticate(args[1], args[2]), args[3:]
	case strings.EqualFold(args[0], "setname") && len(args) >= 2:
		return s.setName(args[1]), args[2:]
	}
	return failure("Syntax error in HELLO option; use AUTH user password, or SETNAME name"), nil
}

func (*session) ping(args []string) reply {
	if len(args) == 0 {
		return status("PONG")
	}
	return bulk(args[0])
}

func (*session) echo(args []string) reply { return bulk(args[0]) }

func (*session) selectDatabase(args []string) reply {
	switch n, ok := keyspace.ParseInteger(args[0]); {
	case !ok:
		return explain(client.ErrNotInteger)
	case n != 0:
		return failure("DB index is out of range")
	}
	return okay()
}

// info says what clients check before they call a connection ready, whichever
// sections they ask for.
func (*session) info([]string) reply {
	return bulk("# Server\r\nserver_name:shardkv\r\nredis_version:" + redisVersion + "\r\nredis_mode:standalone\r\n\r\n" +
		"# Persistence\r\nloading:0\r\n\r\n" +
		"# Replication\r\nrole:master\r\n\r\n" +
		"# Cluster\r\ncluster_enabled:0\r\n")
}

// client takes only labels. To accept TRACKING, say, and send no invalidations
// would leave a client's cache stale for ever.
func (s *session) client(args []string) reply {
	is := func(name string, count int) bool { return strings.EqualFold(args[0], name) && len(args) == 1+count }
	switch {
	case is("id", 0):
		return integer(s.id)
	case is("getname", 0) && s.name == "":
		return null()
	case is("getname", 0):
		return bulk(s.name)
	case is("setname", 1):
		return s.setName(args[1])
	case is("setinfo", 2):
		return okay()
	}
	return failure("unknown subcommand or wrong number of arguments for %.40q; CLIENT has only ID, GETNAME, SETNAME and SETINFO", args[0])
}

func (s *session) setName(name string) reply {
	if len(name) > maxNameBytes {
		return failure("a client name is over %d bytes; use a shorter one", maxNameBytes)
	}
	if strings.ContainsFunc(name, func(r rune) bool { return r < '!' || r > '~' }) {
		return failure("Client names cannot contain spaces, newlines or special characters.")
	}
	s.name = name
	return okay()
}

// defaultUser is the only user, and the one that AUTH means if it names none.
const defaultUser = "default"

var (
	errNeverAuthenticated = fmt.Errorf("it did not authenticate within %v", authTimeout)
	errTooManyCommands    = fmt.Errorf("it sent %d commands without authenticating", maxCommandsBeforeAuth)
)

func denied(code, text string) reply { return coded(code, text).counted(metrics.Denied) }

func (s *session) auth(args []string) reply {
	switch len(args) {
	case 1:
		return s.authenticate(defaultUser, args[0])
	case 2:
		return s.authenticate(args[0], args[1])
	}
	return failure("syntax error")
}

// authenticate leaves the session as it was if it fails.
func (s *session) authenticate(user, password string) reply {
	if s.token == nil {
		return failure("this router has no password; connect without one, or start it with --token-file")
	}
	if !s.token.Matches(password) || user != defaultUser {
		return denied("WRONGPASS", "invalid username-password pair or user is disabled.")
	}
	s.needsAuth = false
	return okay()
}
