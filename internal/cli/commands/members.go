package commands

// This file turns what a user types for a server into that server's name.

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"shardkv/internal/cli"
	"shardkv/internal/rpc"
)

// isShorthand reports whether word is a bare port, or one on localhost.
func isShorthand(word string) bool {
	isNumber := word != "" && strings.Trim(word, "0123456789") == ""
	return isNumber || strings.HasPrefix(strings.ToLower(word), "localhost:")
}

// serverName spells a shorthand out. Any other word is only a name.
func serverName(word string) (string, error) {
	if strings.HasPrefix(word, "-") {
		return "", cli.UsageError(fmt.Sprintf("%.40q is not a server; give its address, such as 127.0.0.1:13101, or its group's name", word))
	}
	if !isShorthand(word) {
		return word, nil
	}
	name, err := rpc.ParseAddress(word)
	if err != nil {
		return "", cli.UsageError(err.Error())
	}
	return name, nil
}

// findMember takes a shorthand for the one member on that port. A word that
// names no member is returned all the same, for the controller to refuse.
func findMember(ctx context.Context, word string, list func(context.Context) ([]string, error)) (string, error) {
	name, err := serverName(word)
	if err != nil || !isShorthand(word) {
		return name, err
	}
	members, err := list(ctx)
	if err != nil {
		return "", err
	}
	if slices.Contains(members, word) {
		return word, nil
	}
	port := name[strings.LastIndex(name, ":"):]
	var matches []string
	for _, member := range members {
		if strings.HasSuffix(member, port) {
			matches = append(matches, member)
		}
	}
	switch len(matches) {
	case 0:
		return name, nil
	case 1:
		return matches[0], nil
	default:
		return "", fmt.Errorf("%d servers are on port %s; give the whole address, such as %s or %s", len(matches), port[1:], matches[0], matches[1])
	}
}

func (c *Client) members(ctx context.Context) ([]string, error) {
	config, err := c.cluster.Query(ctx)
	if err != nil {
		return nil, err
	}
	return config.Servers(), nil
}

func (c *Client) membersAndDraining(ctx context.Context) ([]string, error) {
	status, err := c.cluster.Status(ctx)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, server := range status.Servers {
		names = append(names, server.Name)
	}
	return names, nil
}

func (c *Client) completeMember(ctx context.Context, args []string) []string {
	if len(args) > 0 {
		return nil
	}
	names, _ := c.members(ctx) // with no controller there is nothing to offer
	return names
}

func (c *Client) completeLeave(ctx context.Context, args []string) []string {
	if len(args) > 0 && args[0] != "--force" {
		return []string{"--force"}
	}
	names, _ := c.membersAndDraining(ctx) // with no controller there is nothing to offer
	return names
}
