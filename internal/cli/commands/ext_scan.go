package commands

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"

	"shardkv/client"
	"shardkv/internal/cli"
	"shardkv/internal/cli/repl"
)

const (
	scanArgs     = "[PREFIX] [--limit N] [--from KEY] [--to KEY]"
	scanPageKeys = 1000
)

func (c *Client) scanCommand() repl.Command {
	return repl.Command{
		Name: "scan", Args: scanArgs, Summary: "list keys and values, in order",
		MaxArgs: repl.Unlimited, Run: c.scan,
	}
}

// scan gives each page the time of a command, so a long list does not time out.
func (c *Client) scan(ctx context.Context, args []string) error {
	keys, left, err := parseScan(args)
	if err != nil {
		return cli.UsageError(fmt.Sprintf("%v; usage: scan %s", err, scanArgs))
	}
	request := client.PageRequest{Range: keys}
	for left > 0 {
		request.Limit = min(left, scanPageKeys)
		timed, cancel := c.withTimeout(ctx)
		page, err := c.store.ScanPage(timed, request)
		cancel()
		for _, entry := range page.Entries {
			c.printValues(entry.Key+": ", entry.Value)
		}
		if err != nil || page.Next == "" {
			return err
		}
		if err := c.out.Flush(); err != nil {
			return err
		}
		request.Cursor = page.Next
		left -= len(page.Entries)
	}
	return nil
}

// parseScan takes any word that is not one of its own flags for the prefix, as "-x" may be.
func parseScan(args []string) (keys client.Range, limit int, err error) {
	limitText := strconv.Itoa(math.MaxInt)
	prefixes := 0
	flags := map[string]*string{"--limit": &limitText, "--from": &keys.From, "--to": &keys.To}
	for i := 0; i < len(args); i++ {
		name, value, joined := strings.Cut(args[i], "=")
		target := flags[name]
		switch {
		case target == nil:
			keys.Prefix = args[i]
			prefixes++
		case joined:
			*target = value
		case i+1 == len(args):
			return keys, 0, fmt.Errorf("%s needs a value", name)
		default:
			i++
			*target = args[i]
		}
	}
	if prefixes > 1 {
		return keys, 0, fmt.Errorf("%.40q would be a second prefix", keys.Prefix)
	}
	limit, err = strconv.Atoi(limitText)
	if err != nil || limit < 1 {
		return keys, 0, fmt.Errorf("--limit must be a number above zero, not %.40q", limitText)
	}
	return keys, limit, nil
}
