package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	waitTimeout   = time.Minute
	awaitInterval = 20 * time.Millisecond
	watchInterval = 2 * time.Millisecond
)

// A site is the processes of one system.
type site struct {
	*fleet
	own      []*process
	cleanups []func()
}

func (f *fleet) newSite() *site { return &site{fleet: f} }

// launch starts a program, and returns its place among the site's processes.
func (s *site) launch(program string, args ...string) (place int, err error) {
	p, err := s.start("", append([]string{s.programs[program]}, args...))
	if err != nil {
		return 0, err
	}
	s.own = append(s.own, p)
	return len(s.own) - 1, nil
}

func (s *site) kill(place int) { s.own[place].kill() }

// restart runs a killed process again, on the files that it left.
func (s *site) restart(place int) error {
	old := s.own[place].cmd
	p, err := s.start(old.Dir, old.Args)
	if err == nil {
		s.own[place] = p
	}
	return err
}

func (s *site) onStop(cleanup func()) { s.cleanups = append(s.cleanups, cleanup) }

// stop leaves the site empty, and ready for another system.
func (s *site) stop() {
	for _, cleanup := range s.cleanups {
		cleanup()
	}
	for _, p := range s.own {
		p.kill()
	}
	s.own, s.cleanups = nil, nil
}

// crash describes a process that has ended by itself, if there is one.
func (s *site) crash() error {
	for _, p := range s.own {
		if !p.running() && !p.killed.Load() {
			log, _ := os.ReadFile(filepath.Join(p.cmd.Dir, "log")) // the rest is worth saying without it
			const tailBytes = 400
			tail := strings.TrimSpace(string(log[max(0, len(log)-tailBytes):]))
			return fmt.Errorf("%s ended with %s, after printing %q", filepath.Base(p.cmd.Path), p.cmd.ProcessState, tail)
		}
	}
	return nil
}

// await repeats check until it finds nothing wrong.
func (s *site) await(what string, check func() error) error {
	return s.poll(awaitInterval, what, check)
}

// watch is await for something that is being timed.
func (s *site) watch(what string, check func() error) error {
	return s.poll(watchInterval, what, check)
}

func (s *site) poll(interval time.Duration, what string, check func() error) error {
	for deadline := time.Now().Add(waitTimeout); ; time.Sleep(interval) {
		err := check()
		if err == nil {
			return nil
		}
		if crash := s.crash(); crash != nil {
			return crash
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("gave up waiting for %s: %w", what, err)
		}
	}
}

func (s *site) residentBytes() (total int, err error) {
	for _, p := range s.own {
		statm, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", p.cmd.Process.Pid))
		if err != nil {
			return 0, fmt.Errorf("measuring memory needs Linux: %w", err)
		}
		var size, resident int
		if _, err := fmt.Sscan(string(statm), &size, &resident); err != nil {
			return 0, err
		}
		total += resident * os.Getpagesize()
	}
	return total, nil
}
