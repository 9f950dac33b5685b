package resp

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"shardkv/common"
	"shardkv/internal/gateway/reply"
)

// This file has the commands with which clients and test harnesses ask about the router.

// redisVersion is the Redis whose replies ours match. Clients choose features by it.
const redisVersion = "7.0.0"

// info says what clients check before they call a connection ready, whichever
// sections they ask for.
func (*session) info([]string) reply.Value {
	return reply.Bulk("# Server\r\nserver_name:shardkv\r\nredis_version:" + redisVersion + "\r\nredis_mode:standalone\r\n\r\n" +
		"# Persistence\r\nloading:0\r\n\r\n" +
		"# Replication\r\nrole:master\r\n\r\n" +
		"# Cluster\r\ncluster_enabled:0\r\n")
}

func (*session) time([]string) reply.Value {
	now := time.Now()
	return reply.Array(reply.Bulk(strconv.FormatInt(now.Unix(), 10)), reply.Bulk(strconv.Itoa(now.Nanosecond()/1000)))
}

// settings are those of Redis's that have a true value for every cluster.
var settings = [][2]string{
	{"appendonly", "no"}, // Durability is the servers' business, and uses none of Redis's files.
	{"save", ""},
	{"cluster-enabled", "no"},
	{"databases", "1"},
	{"maxclients", strconv.Itoa(maxConnections)},
	{"notify-keyspace-events", ""},
	{"proto-max-bulk-len", strconv.Itoa(common.MaxValueBytes)},
	{"timeout", "0"},
}

func (*session) config(words []string) reply.Value {
	if !isOneOf(words[1], "get") {
		return unknownSubcommand(words, "CONFIG has only GET, and settings are the programs' flags")
	}
	if len(words) == 2 {
		return wrongArity("config|get")
	}
	var found []reply.Value
	for _, setting := range settings {
		matches := func(text string) bool {
			pattern, _ := compileGlob(strings.ToLower(text[:min(len(text), maxNameBytes)]))
			return pattern.matches(setting[0])
		}
		if slices.ContainsFunc(words[2:], matches) {
			found = append(found, reply.Bulk(setting[0]), reply.Bulk(setting[1]))
		}
	}
	return reply.Map(found...)
}

func (s *session) command(words []string) reply.Value {
	if len(words) == 1 {
		words = []string{"command", "info"}
	}
	verb, args := strings.ToLower(words[1]), words[2:]
	named := s.commands.all
	if len(args) > 0 && len(args) <= maxDescribed {
		named = make([]*command, len(args))
		for i, name := range args {
			named[i] = s.commands.find(name)
		}
	}
	var items []reply.Value
	switch {
	case verb == "getkeys" && len(args) > 0:
		return commandKeys(s.commands.find(args[0]), args)
	case len(args) > maxDescribed:
		return reply.Failure("COMMAND describes at most %d commands at once", maxDescribed)
	case verb == "count" && len(args) == 0:
		return reply.Integer(int64(len(named)))
	case verb == "list" && len(args) == 0:
		for _, c := range named {
			items = append(items, reply.Bulk(c.name))
		}
		return reply.Array(items...)
	case verb == "info":
		for _, c := range named {
			items = append(items, c.describe())
		}
		return reply.Array(items...)
	case verb == "docs" && len(args) == 0:
		// Any list would replace redis-cli's own help and hints, which know the arguments.
		return reply.Failure("COMMAND DOCS needs the names of commands; COMMAND LIST has them")
	case verb == "docs":
		for _, c := range named {
			if c != nil {
				items = append(items, reply.Bulk(c.name), reply.Map(reply.Bulk("summary"), reply.Bulk(c.group), reply.Bulk("group"), reply.Bulk("generic")))
			}
		}
		return reply.Map(items...)
	}
	return unknownSubcommand(words, "COMMAND has only COUNT, LIST, INFO, DOCS and GETKEYS")
}

// describe returns the entry of COMMAND INFO, which is null for no command.
func (c *command) describe() reply.Value {
	if c == nil {
		return reply.Null()
	}
	flags, none := reply.Value{Kind: reply.SetKind}, reply.Value{Kind: reply.SetKind}
	for flag := range strings.FieldsSeq(c.flags) {
		flags.Items = append(flags.Items, reply.Status(flag))
	}
	number := func(n int) reply.Value { return reply.Integer(int64(n)) }
	// The last four are its ACL categories, tips, key specifications and subcommands.
	return reply.Array(reply.Bulk(c.name), number(c.arity), flags, number(c.keys.first), number(c.keys.last), number(c.keys.step), none, none, none, none)
}

func commandKeys(c *command, words []string) reply.Value {
	switch {
	case c == nil:
		return reply.Failure("Invalid command specified")
	case c.keys.step == 0 && !c.has("movablekeys"):
		return reply.Failure("The command has no key arguments")
	case !c.accepts(words):
		return reply.Failure("Invalid number of arguments specified for command")
	}
	var keys []reply.Value
	for _, key := range c.keysIn(words) {
		keys = append(keys, reply.Bulk(key))
	}
	return reply.Array(keys...)
}
