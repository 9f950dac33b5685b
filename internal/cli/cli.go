// Package cli holds what every program does alike: flags, --help and
// --version, signals, the error line and the exit status. The flags of
// extensions are in the files called ext_*.go.
package cli

import (
	"cmp"
	"errors"
	"os"
	"runtime/debug"

	"shardkv/internal/cli/console"
)

const (
	statusDone       = 0
	statusFailed     = 1
	statusWrongUsage = 2
)

// ErrReported fails a program whose errors have been printed already.
var ErrReported = errors.New("a command failed")

// errAnswered ends a program that was only asked for its help or version.
var errAnswered = errors.New("answered")

// A UsageError is a mistake in how a program or a command was called.
type UsageError string

func (e UsageError) Error() string { return string(e) }

// Main runs a program with the process's arguments and streams, and exits.
func Main(run func(out *console.Console, args []string) error) {
	out := console.New(os.Stdout, os.Stderr)
	err := run(out, os.Args[1:])
	status := finish(out, err)
	out.Drain()
	os.Exit(status)
}

// finish reports how a program ended, and returns its exit status.
func finish(out *console.Console, err error) int {
	if errors.Is(err, errAnswered) {
		err = nil
	}
	err = cmp.Or(err, out.Flush())
	if err == nil {
		return statusDone
	}
	if !errors.Is(err, ErrReported) {
		out.Error(err)
	}
	if _, ok := errors.AsType[UsageError](err); ok {
		return statusWrongUsage
	}
	return statusFailed
}

// Version is set by a release build:
//
//	go build -ldflags "-X shardkv/internal/cli.Version=v1.0.0"
var Version string

func version() string {
	if Version != "" {
		return Version
	}
	info, ok := debug.ReadBuildInfo()
	if ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
}
