package console

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
)

// Attributes for programs, which the text log leaves out: a person has the sentence.
const (
	eventKey = "event" // a record's kind; the attributes after it are its figures
	// MemberKey says whose record it is, where several share one log.
	MemberKey = "member"
)

// Logger returns a logger that writes "15:04:05.000 sentence" on stderr, or
// JSON. It shows debug records only if verbose. It never waits for stderr.
func (c *Console) Logger(verbose bool) *slog.Logger {
	c.backlog.mayGiveUp.Store(true)
	level := slog.LevelInfo
	if verbose {
		level = slog.LevelDebug
	}
	return slog.New(lossyHandler{c.newLogger(level, c.backlog.add).Handler(), &c.backlog})
}

// A lossyHandler writes to a backlog, and tells the metrics what that has dropped.
type lossyHandler struct {
	slog.Handler
	backlog *backlog
}

// DroppedLines returns how many lines never reached stderr.
func (h lossyHandler) DroppedLines() uint64 { return h.backlog.droppedEver.Load() }

func (h lossyHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return lossyHandler{h.Handler.WithAttrs(attrs), h.backlog}
}

func (c *Console) newLogger(level slog.Level, emit func(line string)) *slog.Logger {
	if c.json {
		return jsonLogger(level, emit)
	}
	return slog.New(handler{emit: emit, level: level})
}

// reportDrop writes past the backlog, so that the report stands where the lines
// are missing, and cannot be dropped itself.
func (c *Console) reportDrop(lines int) {
	log := c.newLogger(slog.LevelWarn, c.writeStderr)
	log.Warn(fmt.Sprintf("dropped %d lines here, because stderr was not read in time", lines), eventKey, "log-dropped", "lines", lines)
}

type handler struct {
	emit  func(line string)
	level slog.Level
	group string // what the keys of later attributes start with
	attrs string // those from WithAttrs, ready to print
}

func (h handler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= h.level
}

func (h handler) Handle(_ context.Context, record slog.Record) error {
	var line strings.Builder
	line.WriteString(record.Time.Format("15:04:05.000 "))
	if record.Level >= slog.LevelWarn {
		line.WriteString("warning: ")
	}
	line.WriteString(record.Message)
	line.WriteString(h.attrs)
	for attr := range record.Attrs {
		if attr.Key == eventKey {
			break
		}
		line.WriteString(formatAttr(h.group, attr))
	}
	h.emit(Escape(line.String()) + "\n")
	return nil
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	for _, attr := range attrs {
		h.attrs += formatAttr(h.group, attr)
	}
	return h
}

func (h handler) WithGroup(name string) slog.Handler {
	h.group += name + "."
	return h
}

func formatAttr(group string, attr slog.Attr) string {
	if attr.Key == eventKey || attr.Key == MemberKey || attr.Equal(slog.Attr{}) {
		return ""
	}
	return " " + group + attr.Key + "=" + attr.Value.Resolve().String()
}
