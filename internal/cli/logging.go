package cli

import (
	"errors"

	"shardkv/internal/cli/console"
)

// LogFormat defines --log-format, which acts on out as soon as it is parsed.
func (f *Flags) LogFormat(out *console.Console) {
	f.Func("log-format", "the `FORMAT` of stderr: text (the default), or json for one object a line", func(format string) error {
		if format != "text" && format != "json" {
			return errors.New("give text or json")
		}
		out.SetJSON(format == "json")
		return nil
	})
}
