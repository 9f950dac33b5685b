package commands

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"shardkv/client"
	"shardkv/internal/cli"
	"shardkv/internal/cli/repl"
)

func statusCommand(run repl.Action) repl.Command {
	return repl.Command{
		Name: "status", Args: "[--json]", Summary: "print the servers and groups, the moves under way and any losses",
		MaxArgs: 1, Run: run, Complete: repl.OneOf("--json"),
	}
}

func (c *Client) status(ctx context.Context, args []string) error {
	asJSON := len(args) == 1
	if asJSON && args[0] != "--json" {
		return cli.UsageError(fmt.Sprintf("unexpected argument %.40q; usage: status [--json]", args[0]))
	}
	status, err := c.cluster.Status(ctx)
	if err != nil {
		return err
	}
	if !asJSON {
		c.out.Lines(formatStatus(status))
		return nil
	}
	encoded, err := json.Marshal(status)
	if err != nil {
		return err
	}
	c.out.Line(string(encoded))
	return nil
}

func formatStatus(status client.Status) string {
	var text strings.Builder
	if status.Controller.Name == "" {
		fmt.Fprintf(&text, "Ring %x\n", status.Version) // as errors print it
	} else {
		fmt.Fprintf(&text, "Configuration %d\n", status.Version)
	}
	text.WriteString(formatServers(status.Servers))
	text.WriteString(formatGroups(append([]client.ServerStatus{status.Controller}, status.Servers...)))
	for _, move := range status.Moves {
		fmt.Fprintf(&text, "Move %d: %s from %s to %s (keys sent: %d)\n",
			move.ID, strings.Join(move.Shards, ", "), move.From, move.To, move.Keys)
	}
	for _, sentence := range status.Pending {
		fmt.Fprintf(&text, "Waiting for %s\n", sentence)
	}
	for _, loss := range status.Losses {
		fmt.Fprintf(&text, "Lost: %s on %s: %s\n", strings.Join(loss.Shards, ", "), loss.Server, loss.Reason)
	}
	for _, sentence := range status.Warnings {
		fmt.Fprintf(&text, "Warning: %s\n", sentence)
	}
	return text.String()
}

func formatServers(servers []client.ServerStatus) string {
	if len(servers) == 0 {
		return "No servers have joined.\n"
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	evicts := slices.ContainsFunc(servers, func(s client.ServerStatus) bool { return s.Evictions > 0 })
	endLine := func(evictions string) {
		if evicts {
			fmt.Fprint(table, "\t", evictions)
		}
		fmt.Fprintln(table)
	}
	fmt.Fprint(table, "SERVER\tSTATE\tKEYS\tREQUESTS")
	endLine("EVICTIONS")
	for _, server := range servers {
		fmt.Fprintf(table, "%s\t%s\t%d\t%d", server.Name, server.State, server.Keys, server.Requests)
		endLine(fmt.Sprint(server.Evictions))
	}
	_ = table.Flush() // a strings.Builder cannot fail
	return text.String()
}

// formatGroups has a line for each member that has, or had, a leader to follow.
// A program in memory holds no elections, and so stays in term 1.
func formatGroups(groups []client.ServerStatus) string {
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
