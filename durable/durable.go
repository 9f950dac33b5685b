// Package durable keeps a server's or a controller's state on disk, alone or in
// a group whose members agree by Raft. It does for a Go program what --data-dir,
// --members and --replace do for the programs, and the directories are the same.
//
// It is a package of its own so that a program without it links no Raft.
package durable

import (
	"errors"
	"fmt"

	"shardkv/internal/durable/storage"
	"shardkv/internal/replica"
	"shardkv/internal/rpc"
)

// Options say where one member keeps its state, and who else is in its group.
// Only Dir is required.
type Options struct {
	// Dir is this member's own directory, which is created if it is missing.
	Dir string

	// Members has the addresses of the group's 1, 3 or 5 members, this member's
	// too, as PORT or HOST:PORT. This member may be listed by any name of its
	// machine. Leave Members empty for a lone member. The members of
	// a server also share a name, which is server.Options.Group. Under a ring
	// file, give the members that the file lists for this server, even a single one.
	Members []string

	// Replace is the address of a dead member whose place this member takes, if
	// Dir is empty. It may be this member's own address.
	Replace string

	// OnFailure is called at most once, if the member finds that it can never
	// take part: for example, its directory belongs to another group, or it has
	// been replaced. That may happen long after Start; during server.Start, it also
	// fails that call. OnFailure has a goroutine of its own, so it may close the
	// server or the controller. If it is nil, the reason is logged.
	OnFailure func(error)
}

// Log returns a value for server.Options.Log or shardcontroller.Options.Log.
// Their Start checks the options and locks the directory, and their Close or
// Shutdown unlocks it.
//
// For a member of a new group, server.Start returns only once the group has
// formed, so start the members side by side.
func Log(options Options) replica.Opener {
	return func(member replica.Member) (replica.Log, error) {
		checked, err := options.check(&member)
		if err != nil {
			return nil, fmt.Errorf("durable: %w", err)
		}
		return storage.Log(checked, func(reason error) { options.reportFailure(member, reason) })(member)
	}
}

var fieldNames = storage.Names{
	Dir: "Dir", Members: "Members", Replace: "Replace", Advertise: "Advertise", Group: "server.Options.Group",
	Cluster: "a Controller or a Ring",
}

// check returns the options with their addresses parsed, if they suit member. It
// gives member's address the spelling that it has in Members.
func (o Options) check(member *replica.Member) (checked storage.Options, err error) {
	// An empty Dir, as from an unset variable, must not quietly mean memory.
	if o.Dir == "" {
		return checked, errors.New("invalid Dir: name a directory")
	}
	checked.Dir = o.Dir
	if len(o.Members) > 0 {
		checked.Members, err = storage.ParseMembers(o.Members)
		if err != nil {
			return checked, fmt.Errorf("invalid Members: %w", err)
		}
	}
	if o.Replace != "" {
		checked.Replace, err = rpc.ParseAddress(o.Replace)
		if err != nil {
			return checked, fmt.Errorf("invalid Replace: %w", err)
		}
	}
	if err := checkServer(checked, *member); err != nil {
		return checked, err
	}
	member.Address = checked.MatchSpellings(member.Network, member.Address)
	return checked, checked.Check(member.Address, "", fieldNames)
}

// checkServer applies the rules that only servers have.
func checkServer(options storage.Options, member replica.Member) error {
	switch member.Role {
	case "server":
		if member.FixedConfig != 0 && len(options.Members) == 0 {
			return errors.New("under a ring file, Members must be the addresses that the file lists for this shard, even a single one")
		}
		// A server that was given no name goes by its address.
		named := member.Name != member.Address
		return options.CheckGroup(named, true, fieldNames)
	case "standalone server":
		return options.CheckGroup(len(options.Members) > 0, false, fieldNames)
	}
	return nil
}

// reportFailure is called by the log's own goroutine, which Close waits for. If
// OnFailure ran there and called Close, each would wait for the other.
func (o Options) reportFailure(member replica.Member, reason error) {
	if o.OnFailure == nil {
		member.Logger.Error(reason.Error(), "event", "member-failed")
		return
	}
	go o.OnFailure(reason)
}
