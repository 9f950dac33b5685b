package sandbox

// This file kills and restarts members, and says what that means for their keys.

import (
	"context"
	"fmt"
	"time"

	"shardkv/internal/ctl/local"
)

// restartTimeout leaves time for the controller to count the killed process as down.
const restartTimeout = 20 * time.Second

func (p prompt) kill(ctx context.Context, args []string) error {
	m, err := p.find(ctx, args[0])
	if err != nil {
		return err
	}
	if isDead(m) {
		return fmt.Errorf("%s is dead already; start it with: restart %[1]s", m.Name)
	}
	held := countKeys(m)
	if err := m.Close(); err != nil {
		return err
	}
	switch {
	case len(p.membersOf(m.Server())) > 1:
		p.out.Line(fmt.Sprintf("Killed %s. Its copy of the keys is safe on disk.", m.Name))
		p.out.Line(p.describeGroup(m.Server()))
		return nil
	case m.Options.Log != nil:
		p.out.Line(fmt.Sprintf("Killed %s. Its keys are safe on disk.", m.Name))
	case held == 0:
		p.out.Line(fmt.Sprintf("Killed %s. It kept its keys only in memory, but it had none to lose.", m.Name))
	default:
		p.out.Line(fmt.Sprintf("Killed %s. It kept its keys only in memory, so it has lost %s for good.", m.Name, keys(held)))
	}
	p.out.Line("Calls for its ranges wait, and then fail, until you type: restart " + m.Name)
	return nil
}

func (p prompt) restart(ctx context.Context, args []string) error {
	m, err := p.find(ctx, args[0])
	if err != nil {
		return err
	}
	if isRunning(m) {
		return fmt.Errorf("%s is running; stop it first with: kill %[1]s", m.Name)
	}
	ctx, cancel := context.WithTimeout(ctx, restartTimeout)
	defer cancel()
	if err := m.Start(ctx); err != nil {
		if ctx.Err() != nil {
			return fmt.Errorf("the restart was cut short, so %s is still dead; see status, and try again", m.Name)
		}
		return fmt.Errorf("cannot restart %s: %w", m.Name, err)
	}
	switch {
	case len(p.membersOf(m.Server())) > 1:
		p.out.Line(fmt.Sprintf("Restarted %s from its disk.", m.Name))
		p.out.Line(p.describeGroup(m.Server()))
	case m.Options.Log != nil:
		p.out.Line(fmt.Sprintf("Restarted %s from its disk, with %s.", m.Name, keys(countKeys(m))))
	default:
		p.out.Line(fmt.Sprintf("Restarted %s, empty.", m.Name))
	}
	return nil
}

func (c cluster) describeGroup(server string) string {
	size := len(c.membersOf(server))
	running := len(c.where(func(m *local.Member) bool { return m.Server() == server && isRunning(m) }))
	if running > size/2 {
		return fmt.Sprintf("%s has %d of its %d members. That is a majority, so it serves.", server, running, size)
	}
	return fmt.Sprintf("%s has %d of its %d members. It serves nothing until %d are running.", server, running, size, size/2+1)
}

func countKeys(m *local.Member) (count int) {
	if isRunning(m) {
		for range m.Running().All() {
			count++
		}
	}
	return count
}

func keys(count int) string {
	if count == 1 {
		return "1 key"
	}
	return fmt.Sprint(count, " keys")
}
