package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"shardkv/internal/cli/console"
	"shardkv/internal/rpc"
)

// Flags is a program's command line. Define flags on it, then call Parse.
type Flags struct {
	*pflag.FlagSet

	// About follows the usage line in the help.
	About string

	operands string
}

// NewFlags describes the command line "name operands", as in
// NewFlags("kvctl up", "[FLAGS]").
func NewFlags(name, operands string) *Flags {
	set := pflag.NewFlagSet(name, pflag.ContinueOnError)
	set.SortFlags = false
	return &Flags{FlagSet: set, operands: operands}
}

// Parse reads the flags in args, and answers --help and --version. After any
// error the program has nothing more to do than return it to Main.
func (f *Flags) Parse(out *console.Console, args []string) error {
	wantsHelp := f.BoolP("help", "h", false, "print this help")
	wantsVersion := f.Bool("version", false, "print the version")
	if err := f.FlagSet.Parse(args); err != nil {
		return f.Misuse(err.Error())
	}
	switch {
	case *wantsHelp:
		out.Lines(fmt.Sprintf("Usage: %s %s\n\n%s\n\nFlags:\n%s",
			f.Name(), f.operands, strings.TrimSpace(f.About), f.describeFlags()))
		return errAnswered
	case *wantsVersion:
		program, _, _ := strings.Cut(f.Name(), " ")
		out.Line(program + " " + version())
		return errAnswered
	}
	return nil
}

// describeFlags blanks out the value that pflag offers for every switch.
func (f *Flags) describeFlags() string {
	const optionalValue = "[=true|false]"
	return strings.ReplaceAll(f.FlagUsages(), optionalValue, strings.Repeat(" ", len(optionalValue)))
}

// Misuse returns a usage error that names the problem and shows the right call.
func (f *Flags) Misuse(problem string) error {
	return UsageError(fmt.Sprintf("%s; usage: %s %s (see %[2]s --help)", problem, f.Name(), f.operands))
}

// AtMost refuses more than n operands.
func (f *Flags) AtMost(n int) error {
	if f.NArg() > n {
		return f.Misuse(fmt.Sprintf("unexpected argument %q", f.Arg(n)))
	}
	return nil
}

// Verbose defines --verbose.
func (f *Flags) Verbose() *bool {
	return f.BoolP("verbose", "v", false, "log details too")
}

// PositiveDuration defines a flag that leaves target alone unless it is given.
func (f *Flags) PositiveDuration(target *time.Duration, name, usage string) {
	f.Func(name, usage, func(text string) error {
		duration, err := time.ParseDuration(text)
		if err != nil || duration <= 0 {
			return errors.New("give a time above zero with its unit, such as 500ms or 30s")
		}
		*target = duration
		return nil
	})
}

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

// Address returns operand i as HOST:PORT. The name is the usage line's.
func (f *Flags) Address(i int, name string) (string, error) {
	if i >= f.NArg() {
		return "", f.Misuse(name + " is missing")
	}
	addr, err := rpc.ParseAddress(f.Arg(i))
	if err != nil {
		return "", UsageError(err.Error())
	}
	return addr, nil
}

// Controller returns operand i as a comma-separated list of HOST:PORT.
func (f *Flags) Controller(i int) (string, error) {
	if i >= f.NArg() {
		return "", f.Misuse("CONTROLLER is missing")
	}
	addrs, err := rpc.ParseAddresses(f.Arg(i))
	if err != nil {
		return "", UsageError(err.Error())
	}
	return strings.Join(addrs, ","), nil
}

// Listen defines a flag whose value is a PORT or a HOST:PORT.
func (f *Flags) Listen(target *string, name, usage string) {
	f.Func(name, usage, func(text string) (err error) {
		*target, err = rpc.ParseAddress(text)
		return err
	})
}

// File defines a flag that names a file.
func (f *Flags) File(target *string, name, usage string) {
	f.path(target, name, usage, "file")
}

// path defines a flag that names a file or a directory. It refuses an empty
// name, so that a shell variable that is not set cannot pass for leaving the
// flag out.
func (f *Flags) path(target *string, name, usage, kind string) {
	f.Func(name, usage, func(text string) error {
		if text == "" {
			return errors.New("name a " + kind)
		}
		*target = text
		return nil
	})
}

// Advertise defines --advertise.
func (f *Flags) Advertise(target *string) {
	f.Listen(target, "advertise", "the `HOST:PORT` that others should dial, if not the one listened on")
}
