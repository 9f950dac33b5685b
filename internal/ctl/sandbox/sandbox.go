// Package sandbox has the commands of a cluster that runs in this process, beyond
// those of any client. Both kvctl up and the lessons offer them at their prompts.
package sandbox

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"shardkv/internal/cli"
	"shardkv/internal/cli/console"
	"shardkv/internal/cli/repl"
	"shardkv/internal/ctl/local"
	"shardkv/internal/rpc"
)

// Commands lists the commands, which print to out. They look at c only when they
// run, so they can be listed before the cluster has started.
func Commands(c *local.Cluster, out *console.Console) repl.Commands {
	p := prompt{cluster{c}, out}
	return repl.Commands{
		{
			Name: "draw", Summary: "draw the keyspace, with a row for each server",
			Run: p.draw,
		},
		{
			Name: "print", Args: "store SERVER", Summary: "print the keys that a server holds",
			MinArgs: 2, MaxArgs: 2, Run: p.print, Complete: p.completePrint,
		},
		{
			Name: "kill", Args: "SERVER", Summary: "stop a server or a member, as a crash would",
			MinArgs: 1, MaxArgs: 1, Run: p.kill, Complete: p.complete(isRunning),
		},
		{
			Name: "restart", Args: "SERVER", Summary: "start a killed server or member again",
			MinArgs: 1, MaxArgs: 1, Run: p.restart, Complete: p.complete(isDead),
		},
	}
}

type cluster struct{ *local.Cluster }

type prompt struct {
	cluster
	out *console.Console
}

func isRunning(m *local.Member) bool { return m.Running() != nil }
func isDead(m *local.Member) bool    { return m.Running() == nil }

func (c cluster) where(wanted func(*local.Member) bool) []*local.Member {
	return slices.DeleteFunc(slices.Clone(c.Members), func(m *local.Member) bool { return !wanted(m) })
}

// membersOf returns a server's members. A lone server has one.
func (c cluster) membersOf(server string) []*local.Member {
	return c.where(func(m *local.Member) bool { return strings.EqualFold(m.Server(), server) })
}

func names(members []*local.Member) (names []string) {
	for _, m := range members {
		names = append(names, m.Name)
	}
	return names
}

// find returns the member that word names, by its name or by its address.
func (c cluster) find(ctx context.Context, word string) (*local.Member, error) {
	addresses := slices.Clone(c.Controller)
	for _, m := range c.Members {
		addresses = append(addresses, m.Addr())
	}
	address := rpc.FindAddress(ctx, c.Network, word, addresses)
	for _, m := range c.Members {
		if strings.EqualFold(m.Name, word) || m.Addr() == address {
			return m, nil
		}
	}
	if group := c.membersOf(word); len(group) > 0 {
		return nil, fmt.Errorf("%s is a group; name one of its members: %s", word, list(group))
	}
	if strings.EqualFold(word, "controller") || slices.Contains(c.Controller, address) {
		return nil, fmt.Errorf("this works on servers, and not on the controller; choose from %s", list(c.Members))
	}
	return nil, fmt.Errorf("no server %.40q runs in this process; choose from %s", word, list(c.Members))
}

func list(members []*local.Member) string {
	const most = 10
	if len(members) > most {
		return fmt.Sprintf("%s and %d more", list(members[:most]), len(members)-most)
	}
	return strings.Join(names(members), ", ")
}

func (p prompt) complete(wanted func(*local.Member) bool) func(context.Context, []string) []string {
	return func(context.Context, []string) []string { return names(p.where(wanted)) }
}

func (p prompt) completePrint(_ context.Context, args []string) []string {
	if len(args) == 0 {
		return []string{"store"}
	}
	return names(p.where(isRunning))
}

func (p prompt) print(ctx context.Context, args []string) error {
	if !strings.EqualFold(args[0], "store") {
		return cli.UsageError(fmt.Sprintf("cannot print %.40q; usage: print store SERVER", args[0]))
	}
	m, err := p.find(ctx, args[1])
	if err != nil {
		return err
	}
	if isDead(m) {
		return fmt.Errorf("%s is dead; start it with: restart %[1]s", m.Name)
	}
	isEmpty := true
	for key, value := range m.Running().All() {
		if ctx.Err() != nil {
			return fmt.Errorf("stopped before the end of %s's store", m.Name)
		}
		p.out.Line(key + ": " + value)
		isEmpty = false
	}
	if isEmpty {
		p.out.Note(m.Name + " holds no keys")
	}
	return nil
}
