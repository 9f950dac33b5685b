package commands

import (
	"context"
	"encoding/json"
	"fmt"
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
	text.WriteString(formatOverview(status))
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

func configHeading(status client.Status) string {
	return fmt.Sprintf("Configuration %d\n", status.Version)
}

// A column is one column of the table of servers.
type column struct {
	title string
	value func(client.ServerStatus) any
}

func serverColumns() []column {
	return []column{
		{"SERVER", func(s client.ServerStatus) any { return s.Name }},
		{"STATE", func(s client.ServerStatus) any { return s.State }},
		{"KEYS", func(s client.ServerStatus) any { return s.Keys }},
		{"REQUESTS", func(s client.ServerStatus) any { return s.Requests }},
	}
}

func formatServers(servers []client.ServerStatus, columns []column) string {
	if len(servers) == 0 {
		return "No servers have joined.\n"
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	cells := make([]string, len(columns))
	for i, column := range columns {
		cells[i] = column.title
	}
	fmt.Fprintln(table, strings.Join(cells, "\t"))
	for _, server := range servers {
		for i, column := range columns {
			cells[i] = fmt.Sprint(column.value(server))
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush() // a strings.Builder cannot fail
	return text.String()
}
