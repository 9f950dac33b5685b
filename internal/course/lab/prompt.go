package lab

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"shardkv/common"
	"shardkv/internal/sim/trace"
	"shardkv/internal/trigger"
)

// These limits keep a run small enough to draw and to check at every step.
const (
	mostKeys    = 12
	longestWord = 24 // bytes
	mostWaiting = 20 // commands at one prompt
)

// A command is something that can be typed at a prompt, as at the real client's.
type command struct {
	name, args string
	count      int // of arguments, or the least number if it takes more
	takesMore  bool
	forCluster bool // It goes through the operator's client.
	run        func(ctx context.Context, c trace.Caller, args []string) (printed string, err error)
}

var commands = []command{
	{name: "get", args: "KEY", count: 1, run: func(ctx context.Context, c trace.Caller, args []string) (string, error) {
		values, err := c.Get(ctx, args...)
		return "Got value: " + strings.Join(values, " "), err
	}},
	{name: "put", args: "KEY VALUE...", count: 2, takesMore: true, run: func(ctx context.Context, c trace.Caller, args []string) (string, error) {
		return "", c.Put(ctx, args[:1], []string{strings.Join(args[1:], " ")})
	}},
	{name: "append", args: "KEY VALUE...", count: 2, takesMore: true, run: func(ctx context.Context, c trace.Caller, args []string) (string, error) {
		return "", c.Append(ctx, args[0], strings.Join(args[1:], " "))
	}},
	{name: "delete", args: "KEY", count: 1, run: func(ctx context.Context, c trace.Caller, args []string) (string, error) {
		old, err := c.Delete(ctx, args[0])
		return "Got value: " + old, err
	}},
	{name: "multiget", args: "KEY...", count: 1, takesMore: true, run: func(ctx context.Context, c trace.Caller, args []string) (string, error) {
		values, err := c.Get(ctx, args...)
		return "Got values: " + strings.Join(values, " "), err
	}},
	{name: "multiput", args: pairsUsage, count: 2, takesMore: true, run: multiPut},
	{name: "query", forCluster: true, run: func(ctx context.Context, c trace.Caller, _ []string) (string, error) {
		config, err := c.Client.Query(ctx)
		return strings.TrimSpace(config.String()), err
	}},
	{name: "move", args: "SERVER FROM TO", count: 3, forCluster: true, run: func(ctx context.Context, c trace.Caller, args []string) (string, error) {
		shard, err := common.NewShard(args[1], args[2])
		if err != nil {
			return "", err
		}
		return "", c.Client.Move(ctx, address(args[0]), shard)
	}},
	{name: "join", args: "SERVER", count: 1, forCluster: true, run: func(ctx context.Context, c trace.Caller, args []string) (string, error) {
		return "", c.Client.Join(ctx, address(args[0]))
	}},
	{name: "leave", args: "SERVER", count: 1, forCluster: true, run: func(ctx context.Context, c trace.Caller, args []string) (string, error) {
		return "", c.Client.Leave(ctx, address(args[0]))
	}},
	{name: "balance", forCluster: true, run: func(ctx context.Context, c trace.Caller, _ []string) (string, error) {
		return "", c.Client.Balance(ctx)
	}},
}

const pairsUsage = "KEY VALUE [KEY VALUE ...]"

func pairsOf(args []string) (keys, values []string, err error) {
	for pair := range slices.Chunk(args, 2) {
		if len(pair) < 2 || slices.Contains(keys, pair[0]) {
			return nil, nil, errors.New("give each key once, with one value")
		}
		keys, values = append(keys, pair[0]), append(values, pair[1])
	}
	return keys, values, nil
}

func multiPut(ctx context.Context, c trace.Caller, args []string) (string, error) {
	keys, values, err := pairsOf(args)
	if err != nil {
		return "", err
	}
	return "", c.Put(ctx, keys, values)
}

func (c command) usage() string { return strings.TrimSpace(c.name + " " + c.args) }

// keysIn returns those of the command's arguments that are keys.
func (c command) keysIn(args []string) (keys []string) {
	for i, arg := range args {
		if !c.forCluster && (i == 0 || c.name == "multiget" || (c.args == pairsUsage && i%2 == 0)) {
			keys = append(keys, arg)
		}
	}
	return keys
}

func findCommand(words []string) (command, error) {
	var usages []string
	for _, c := range commands {
		if len(words) > 0 && strings.EqualFold(words[0], c.name) {
			return c, c.check(words[1:])
		}
		usages = append(usages, c.usage())
	}
	if len(words) > 0 && !strings.EqualFold(words[0], "help") {
		return command{}, fmt.Errorf("unknown command %.40q; help lists the commands", words[0])
	}
	return command{}, errors.New("the commands are: " + strings.Join(usages, " · "))
}

func (c command) check(args []string) error {
	switch {
	case len(args) < c.count || (len(args) > c.count && !c.takesMore):
		return errors.New("usage: " + c.usage())
	case c.forCluster && len(args) > 0 && !slices.Contains(serverHosts, args[0]):
		return errNoSuchServer
	case len(args) > 2*mostKeys || slices.ContainsFunc(args, func(arg string) bool { return len(arg) > longestWord }):
		return fmt.Errorf("in the lab, a command takes up to %d words of up to %d bytes", 2*mostKeys, longestWord)
	case slices.ContainsFunc(args, func(arg string) bool { return arg[0] == '"' || arg[0] == '\'' }):
		return errors.New("the lab's prompt reads no quotes; leave them out")
	}
	return nil
}

// command takes what was typed at a client's prompt.
func (l *Lab) command(host string, words []string) error {
	c, err := findCommand(words)
	if err != nil {
		return err
	}
	keys := slices.Compact(slices.Sorted(slices.Values(slices.Concat(l.keys, c.keysIn(words[1:])))))
	if len(keys) > mostKeys {
		return fmt.Errorf("the lab has room for %d keys; use one of %s", mostKeys, strings.Join(l.keys, ", "))
	}
	if c.forCluster {
		host = operatorHost
	}
	if len(l.prompts[host].pending()) >= mostWaiting {
		return fmt.Errorf("%d commands are waiting at %s; step until some are answered", mostWaiting, host)
	}
	l.keys = keys
	l.prompts[host].enqueue(words)
	return nil
}

// A prompt runs one command at a time on one client. Others wait their turn.
type prompt struct {
	caller trace.Caller
	typed  trigger.Signal

	mu      sync.Mutex
	waiting [][]string // The first is running.
}

// A Client is what the page shows of a prompt.
type Client struct {
	Host    string            `json:"host"`
	Pending []string          `json:"pending"`
	Routes  map[string]string `json:"routes"` // where it would send each key
}

func (l *Lab) startPrompt(caller trace.Caller) *prompt {
	p := &prompt{caller: caller}
	l.running.Go(func() {
		defer caller.Client.Close()
		for p.typed.Until(l.ctx, p.isBusy) == nil && l.ctx.Err() == nil {
			p.runFirst(l.ctx)
		}
	})
	return p
}

func (p *prompt) enqueue(words []string) {
	p.caller.Journal.Note(p.caller.Host, "typed", strings.Join(words, " "))
	p.mu.Lock()
	p.waiting = append(p.waiting, words)
	p.mu.Unlock()
	p.typed.Notify()
}

func (p *prompt) runFirst(ctx context.Context) {
	p.mu.Lock()
	words := p.waiting[0]
	p.mu.Unlock()

	c, _ := findCommand(words) // It was checked as it was typed.
	printed, err := c.run(ctx, p.caller, words[1:])
	if err != nil {
		p.caller.Journal.Note(p.caller.Host, "error", "error: "+err.Error())
	} else if printed != "" {
		p.caller.Journal.Note(p.caller.Host, "printed", printed)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting = p.waiting[1:]
}

func (p *prompt) pending() (lines []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, words := range p.waiting {
		lines = append(lines, strings.Join(words, " "))
	}
	return lines
}

func (p *prompt) isBusy() bool { return len(p.pending()) > 0 }

func (p *prompt) describe(keys []string) Client {
	c := Client{Host: p.caller.Host, Pending: p.pending(), Routes: map[string]string{}}
	for _, key := range keys {
		c.Routes[key] = withoutPorts.Replace(p.caller.Client.Locate(key))
	}
	return c
}
