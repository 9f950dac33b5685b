package commands

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"shardkv/client"
	"shardkv/internal/cli/repl"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

func (c *Client) removeCommand() repl.Command {
	return repl.Command{
		Name: "remove", Args: "GROUP ADDR", Summary: "take a member out of a group, or out of controller",
		MinArgs: 2, MaxArgs: 2, Run: c.timed(c.removeMember), Complete: c.completeMember,
	}
}

func (c *Client) removeMember(ctx context.Context, args []string) error {
	group, err := findMember(ctx, args[0], c.membersAndDraining)
	if err != nil {
		return err
	}
	return c.cluster.RemoveMember(ctx, group, args[1])
}

// suggestGroup explains a refusal of the address of one member of a group. The
// address is not simply taken for the group: whoever types "leave" with it
// hardly means the other members too.
func (c *Client) suggestGroup(ctx context.Context, name string, refusal error) error {
	if !protocol.Refused(refusal, protocol.Invalid) {
		return refusal
	}
	status, _ := c.cluster.Status(ctx) // without it, the refusal stands as it is
	for _, server := range status.Servers {
		var addresses []string
		for _, member := range server.Members {
			addresses = append(addresses, member.Address)
		}
		address := rpc.FindAddress(ctx, c.target.Network, name, addresses)
		if slices.Contains(addresses, address) && server.Name != address {
			return fmt.Errorf("%s is one member of the group %s; give the group's name", name, server.Name)
		}
	}
	return refusal
}

// formatGroups has a line for each member that has, or had, a leader to follow.
// A program in memory holds no elections, and so stays in term 1.
func formatGroups(status client.Status) string {
	groups := append([]client.ServerStatus{status.Controller}, status.Servers...)
	groups = slices.DeleteFunc(groups, func(g client.ServerStatus) bool { return g.Term < 2 && len(g.Members) < 2 })
	if len(groups) == 0 {
		return ""
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nGROUP\tMEMBER\tROLE\tTERM\tLAG")
	for _, group := range groups {
		for _, member := range group.Members {
			fmt.Fprintf(table, "%s\t%s\t%s\n", group.Name, member.Address, formatMember(group, member))
		}
	}
	_ = table.Flush() // a strings.Builder cannot fail
	return text.String()
}

func formatMember(group client.ServerStatus, member client.MemberStatus) string {
	role := "down"
	switch {
	case group.Leader == "": // only a leader reports on its group
		return "unknown\t-\t-"
	case member.Address == group.Leader:
		role = "leader"
	case member.Up:
		role = "follower"
	}
	return fmt.Sprintf("%s\t%d\t%d", role, group.Term, member.Lag)
}
