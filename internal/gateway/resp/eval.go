package resp

import (
	"container/list"
	"context"
	"strings"
	"sync"

	"shardkv/internal/ext/edit"
	"shardkv/internal/gateway/reply"
	"shardkv/internal/gateway/script"
	"shardkv/internal/keyspace"
)

// This file is EVAL and SCRIPT. A script runs here at the router, as a transaction.
// Servers see only its reads and its writes, so a script cannot hold one up.

// eval is EVAL and EVALSHA, and their read-only forms.
func (s *session) eval(words []string) job {
	c := s.commands.byName[words[0]]
	body, problem := s.findScript(c, words)
	if body == nil {
		return answer(problem)
	}
	keys := c.keysIn(words)
	j := s.transact(&task{keys: keys, reads: keys, body: body})
	// A script may use keys that it has not named. To keep the order of the commands on
	// each key, it runs alone on its connection.
	j.slots = window
	return j
}

// splitScriptArgs takes "EVAL SCRIPT COUNT KEY... ARG..." apart.
func splitScriptArgs(words []string) (keys, args []string, problem reply.Value) {
	rest := words[3:]
	switch count, ok := keyspace.ParseInteger(words[2]); {
	case !ok:
		return nil, nil, edit.NotInteger()
	case count > int64(len(rest)):
		return nil, nil, reply.Failure("Number of keys can't be greater than number of args")
	case count < 0:
		return nil, nil, reply.Failure("Number of keys can't be negative")
	default:
		return rest[:count], rest[count:], problem
	}
}

// findScript returns the step that runs a script, or else an error.
func (s *session) findScript(c *command, words []string) (step, reply.Value) {
	keys, args, problem := splitScriptArgs(words)
	var code *script.Script
	switch bySHA := strings.HasPrefix(c.name, "evalsha"); {
	case bySHA && len(words[1]) != shaLength:
		problem = noScript()
	case problem.IsError():
	case bySHA:
		if code = s.scripts.find(words[1]); code == nil {
			problem = noScript()
		}
	default:
		code, problem = s.scripts.load(words[1])
	}
	if problem.IsError() {
		return nil, problem
	}
	return func(ctx context.Context, d *draft) (reply.Value, error) {
		return code.Run(ctx, scriptHost{s.Server, d, code.ReadOnly || c.has("readonly")}, keys, args)
	}, problem
}

const shaLength = 40

func noScript() reply.Value { return reply.Error("NOSCRIPT No matching script. Please use EVAL.") }

// A scriptHost runs a script's commands.
type scriptHost struct {
	server   *Server
	draft    *draft
	readOnly bool
}

func (h scriptHost) Reserve(bytes int) error { return h.draft.reserve(bytes) }

func (h scriptHost) Call(words []string) (reply.Value, error) {
	c := h.server.commands.find(words[0])
	switch {
	case c == nil:
		return reply.Failure("Unknown Redis command called from script; %s", onlyStrings), nil
	case !c.accepts(words):
		return reply.Failure("Wrong number of args calling Redis command from script"), nil
	case c.has("noscript"):
		return reply.Failure("This Redis command is not allowed from script"), nil
	case c.has("write") && h.readOnly:
		return reply.Failure("Write commands are not allowed from read-only scripts."), nil
	case c.local != nil:
		return c.local(&session{Server: h.server}, words), nil
	case c.drafted == nil:
		return cannotScan(c), nil
	}
	words[0] = c.name
	answer := h.draft.run(c, words)
	return answer, h.draft.failure
}

func (s *session) script(words []string) reply.Value {
	switch verb, args := strings.ToLower(words[1]), words[2:]; {
	case (verb == "load" && len(args) != 1) || (verb == "exists" && len(args) == 0) || (verb == "kill" && len(args) > 0):
		return wrongArity("script|" + verb)
	case verb == "load":
		code, problem := s.scripts.load(args[0])
		if code == nil {
			return problem
		}
		return reply.Bulk(code.SHA)
	case verb == "exists":
		known := make([]reply.Value, len(args))
		for i, sha := range args {
			known[i] = reply.OneIf(s.scripts.find(sha) != nil)
		}
		return reply.Array(known...)
	case verb == "flush" && !isFlushMode(args):
		return reply.Failure("SCRIPT FLUSH only support SYNC|ASYNC option")
	case verb == "flush":
		s.scripts.clear()
		return reply.OK()
	case verb == "kill": // To Redis, a script is busy only after the time at which ours are stopped.
		return reply.Error("NOTBUSY No scripts in execution right now.")
	}
	return unknownSubcommand(words, "SCRIPT has only LOAD, EXISTS, FLUSH and KILL")
}

// function answers for a server with no functions. Test harnesses flush them at the start.
func (*session) function(words []string) reply.Value {
	switch {
	case isOneOf(words[1], "flush") && isFlushMode(words[2:]):
		return reply.OK()
	case isOneOf(words[1], "flush") && len(words) == 3:
		return reply.Failure("FUNCTION FLUSH only supports SYNC|ASYNC option")
	case isOneOf(words[1], "list"):
		return reply.Array()
	}
	return unknownSubcommand(words, "there are no functions, so use EVAL")
}

// A scriptCache has the compiled scripts. When it is full, it forgets the one that was
// used longest ago. Clients send a script again when they get NOSCRIPT.
type scriptCache struct {
	mu    sync.Mutex
	bySHA map[string]*list.Element
	queue list.List // of cachedScript, the next to go first
	bytes int
}

type cachedScript struct {
	code *script.Script
	cost int
}

func (c *scriptCache) find(sha string) *script.Script {
	if len(sha) != shaLength {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	element := c.bySHA[strings.ToLower(sha)]
	if element == nil {
		return nil
	}
	c.queue.MoveToBack(element)
	return element.Value.(cachedScript).code
}

// load returns the compiled script, or else an error.
func (c *scriptCache) load(source string) (*script.Script, reply.Value) {
	if code := c.find(script.SHA(source)); code != nil {
		return code, reply.Value{}
	}
	code, err := script.Compile(source)
	if err != nil {
		return nil, reply.Failure("%v", err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bySHA[code.SHA] == nil {
		added := cachedScript{code, len(source) + scriptOverhead}
		c.bySHA[code.SHA] = c.queue.PushBack(added)
		c.bytes += added.cost
	}
	for c.bytes > scriptCacheBytes {
		oldest := c.queue.Remove(c.queue.Front()).(cachedScript)
		delete(c.bySHA, oldest.code.SHA)
		c.bytes -= oldest.cost
	}
	return code, reply.Value{}
}

func (c *scriptCache) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.bySHA)
	c.queue.Init()
	c.bytes = 0
}
