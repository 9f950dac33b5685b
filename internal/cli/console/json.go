package console

import (
	"log/slog"
)

// SetJSON makes each line of stderr a JSON object, errors and notes too. Call
// it before Logger, and before the console is shared.
func (c *Console) SetJSON(on bool) { c.json = on }

func (c *Console) jsonLogger(level slog.Level) *slog.Logger {
	return slog.New(slog.NewJSONHandler(jsonLines{c}, &slog.HandlerOptions{Level: level, ReplaceAttr: escapeAttr}))
}

// escapeAttr covers what JSON would lose, or would let through to a terminal.
func escapeAttr(_ []string, attr slog.Attr) slog.Attr {
	if kind := attr.Value.Kind(); kind == slog.KindString || kind == slog.KindAny {
		attr.Value = slog.StringValue(Escape(attr.Value.String()))
	}
	return attr
}

// jsonLines relies on slog to write each record whole.
type jsonLines struct{ console *Console }

func (w jsonLines) Write(line []byte) (int, error) {
	w.console.writeStderr(string(line))
	return len(line), nil
}
