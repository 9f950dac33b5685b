package up

import (
	"cmp"
	"context"
	"log/slog"
	"sync/atomic"

	"shardkv/internal/cli/console"
)

// logger returns the log of a group's member i.
func (c *Cluster) logger(group *Group, i int) *slog.Logger {
	name := cmp.Or(group.Name, group.Members[i])
	if len(group.Members) > 1 {
		name += " " + group.Members[i]
	}
	return slog.New(memberHandler{Handler: c.options.Logger.Handler(), name: name, running: &c.running})
}

// A memberHandler says whose each line is, since all share one terminal. It
// drops the chatter of starting and stopping, whose failures are returned.
type memberHandler struct {
	slog.Handler
	name    string
	running *atomic.Bool
}

func (h memberHandler) Handle(ctx context.Context, record slog.Record) error {
	if !h.running.Load() {
		return nil
	}
	record.Message = "[" + h.name + "] " + record.Message
	record = record.Clone()
	record.AddAttrs(slog.String(console.MemberKey, h.name))
	return h.Handler.Handle(ctx, record)
}

func (h memberHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	h.Handler = h.Handler.WithAttrs(attrs)
	return h
}

func (h memberHandler) WithGroup(name string) slog.Handler {
	h.Handler = h.Handler.WithGroup(name)
	return h
}
