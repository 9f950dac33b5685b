// Package trace records a run on the simulated network: what the programs logged,
// what callers asked and were told, and which messages were sent. From that record
// it finds a broken promise, and explains it.
package trace

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"shardkv/internal/sim/simnet"
)

// A Journal is the record of one run. The zero Journal is empty and ready.
type Journal struct {
	// OnNote, if it is set, hears of each entry. It must not wait for anything.
	OnNote func(Entry)
	// NotesCallMessages adds an entry for each request and reply of a call.
	NotesCallMessages bool

	mu        sync.Mutex
	began     time.Time
	last      time.Duration
	entries   []Entry
	counts    map[[2]string]int // by host and event
	calls     []*call
	sightings []sighting
	inFlight  []simnet.Packet
}

// An Entry is one line of a journal.
type Entry struct {
	At    time.Duration `json:"at"` // since the run began
	Host  string        `json:"host"`
	To    string        `json:"to,omitempty"`  // if the entry is a message
	Key   string        `json:"key,omitempty"` // if it is a call
	Event string        `json:"event"`
	Text  string        `json:"text"`
}

func (e Entry) String() string {
	if e.To != "" {
		e.Text = fmt.Sprintf("-> %s: %s", e.To, e.Text)
	}
	return fmt.Sprintf("%8.3f  %-11s %s", e.At.Seconds(), e.Host, e.Text)
}

// tick returns the time into the run. Much happens in no simulated time, so it
// never gives the same answer twice. The caller holds the lock.
func (j *Journal) tick() time.Duration {
	if j.began.IsZero() {
		j.began = time.Now()
	}
	j.last = max(j.last+1, time.Since(j.began))
	return j.last
}

// Now returns the time into the run.
func (j *Journal) Now() time.Duration {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.tick()
}

// Note records what has just happened at a host. The event is a word for Count.
func (j *Journal) Note(host, event, text string) {
	j.add(Entry{Host: host, Event: event, Text: text})
}

func (j *Journal) add(e Entry) {
	j.mu.Lock()
	e.At = j.tick()
	j.entries = append(j.entries, e)
	if j.counts == nil {
		j.counts = map[[2]string]int{}
	}
	j.counts[[2]string{e.Host, e.Event}]++
	j.counts[[2]string{"", e.Event}]++
	j.mu.Unlock()
	if j.OnNote != nil {
		j.OnNote(e)
	}
}

// Entries returns all but the first few entries, oldest first.
func (j *Journal) Entries(skip int) []Entry {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.entries[skip:])
}

// Count returns how often host logged event. The empty host is any.
func (j *Journal) Count(host, event string) int {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.counts[[2]string{host, event}]
}

func (j *Journal) String() string { return lines(j.Entries(0)) }

func lines(entries []Entry) string {
	var text strings.Builder
	for _, e := range entries {
		fmt.Fprintln(&text, e)
	}
	return text.String()
}

// Logger returns the logger for a program that runs on host.
func (j *Journal) Logger(host string) *slog.Logger { return slog.New(logHandler{j, host}) }

type logHandler struct {
	journal *Journal
	host    string
}

func (logHandler) Enabled(context.Context, slog.Level) bool { return true }
func (h logHandler) WithAttrs([]slog.Attr) slog.Handler     { return h }
func (h logHandler) WithGroup(string) slog.Handler          { return h }

func (h logHandler) Handle(_ context.Context, record slog.Record) error {
	event := ""
	record.Attrs(func(attr slog.Attr) bool {
		if attr.Key == "event" {
			event = attr.Value.String()
		}
		return true
	})
	h.journal.Note(h.host, event, record.Message)
	return nil
}
