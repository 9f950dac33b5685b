// Package script runs Redis's Lua scripts.
package script

import (
	"context"
	"crypto/sha1"
	"encoding/hex"
	"errors"

	"shardkv/internal/gateway/reply"
)

// MaxSourceBytes limits a script's text.
const MaxSourceBytes = 128 << 10

// A Script is a compiled script.
type Script struct {
	SHA      string
	ReadOnly bool
}

// A Host runs a script's commands.
type Host interface {
	Call(words []string) (reply.Value, error)
	Reserve(bytes int) error
}

// SHA returns the name by which EVALSHA knows a script.
func SHA(source string) string {
	sum := sha1.Sum([]byte(source))
	return hex.EncodeToString(sum[:])
}

// Compile prepares a script.
func Compile(source string) (*Script, error) { return &Script{SHA: SHA(source)}, nil }

// Run runs the script.
func (s *Script) Run(ctx context.Context, host Host, keys, args []string, version reply.Version) (reply.Value, error) {
	return reply.Value{}, errors.ErrUnsupported
}
