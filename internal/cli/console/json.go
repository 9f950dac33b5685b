package console

import (
	"log/slog"
)

// SetJSON makes each line of stderr a JSON object, errors and notes too. Call
// it before Logger, and before the console is shared.
func (c *Console) SetJSON(on bool) { c.json = on }

func jsonLogger(level slog.Level, emit func(line string)) *slog.Logger {
	return slog.New(slog.NewJSONHandler(jsonLines(emit), &slog.HandlerOptions{Level: level, ReplaceAttr: escapeAttr}))
}

// escapeAttr covers what JSON would lose, or would let through to a terminal.
func escapeAttr(_ []string, attr slog.Attr) slog.Attr {
	if kind := attr.Value.Kind(); kind == slog.KindString || kind == slog.KindAny {
		attr.Value = slog.StringValue(Escape(attr.Value.String()))
	}
	return attr
}

// jsonLines relies on slog to write each record whole.
type jsonLines func(line string)

func (emit jsonLines) Write(line []byte) (int, error) {
	emit(string(line))
	return len(line), nil
}
