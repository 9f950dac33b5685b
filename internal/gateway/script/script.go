// Package script runs the Lua scripts of Redis 7.0 on gopher-lua.
//
// A script is a stranger's program inside the router, so two rules hold:
//
//   - Nothing that one run does can be seen by another. The globals and the
//     libraries are shared between runs, and they are read-only.
//   - Every run ends, in bounded time and memory (see meter.go).
//
// gopher-lua can enforce neither rule. Compile therefore rewrites a script so that
// it writes to tables and allocates only through our functions (rewrite.go and
// operators.go), and we supply the libraries ourselves. That also lets us treat
// numbers and text exactly as Redis's Lua 5.1 does.
package script

import (
	"context"
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/parse"

	"shardkv/internal/gateway/reply"
)

// The limits of a script's text. The compiler cannot be interrupted, and it searches
// the whole list of constants each time that the script mentions one.
const (
	MaxSourceBytes = 64 << 10
	MaxConstants   = 2000 // different strings, numbers and names
)

// chunkName is the name that Redis gives to every script in its errors.
const chunkName = "user_script"

// A Script is a compiled script. It is immutable, and safe for concurrent use.
type Script struct {
	SHA string
	// ReadOnly is set by a first line of "#!lua flags=no-writes". The Host must
	// enforce it, since only the Host knows which commands write.
	ReadOnly bool

	code *lua.FunctionProto
}

// A Host gives a run its data and its memory. Its methods are called only from the
// goroutine that called Run. An error from either method stops the script at once,
// even inside pcall, and Run returns that error.
type Host interface {
	// Call runs one Redis command, and may keep words. A command's own error is a
	// reply. Run cannot interrupt Call, so Call needs a deadline of its own.
	Call(words []string) (reply.Value, error)
	// Reserve is asked for more bytes before the script's memory grows. The first
	// 64 KiB are free, and later requests are for whole MiB.
	Reserve(bytes int) error
}

// SHA returns the name by which EVALSHA knows a script.
func SHA(source string) string {
	sum := sha1.Sum([]byte(source))
	return hex.EncodeToString(sum[:])
}

// Compile prepares a script. An error has Redis's text, without the leading "ERR ".
func Compile(source string) (*Script, error) {
	if len(source) > MaxSourceBytes {
		return nil, fmt.Errorf("script is longer than the limit of %d bytes", MaxSourceBytes)
	}
	body, readOnly, err := cutShebang(source)
	if err != nil {
		return nil, err
	}
	code, err := compile(body)
	if err != nil {
		return nil, refusal("Error compiling script (new function): " + chunkName + ":" + oneLine(err.Error()))
	}
	return &Script{SHA: SHA(source), ReadOnly: readOnly, code: code}, nil
}

// A refusal is an error in Redis's words, which may start with a capital letter.
type refusal string

func (r refusal) Error() string { return string(r) }

// cutShebang reads a first line such as "#!lua flags=no-writes". The body keeps the
// line's end, so that errors have the right line numbers.
func cutShebang(source string) (body string, readOnly bool, err error) {
	if !strings.HasPrefix(source, "#!") {
		return source, false, nil
	}
	end := strings.IndexByte(source, '\n')
	if end < 0 {
		return "", false, refusal("Invalid script shebang")
	}
	words := strings.Fields(source[:end])
	if words[0] != "#!lua" {
		return "", false, refusal("Unexpected engine in script shebang: " + words[0])
	}
	for _, option := range words[1:] {
		flags, ok := strings.CutPrefix(option, "flags=")
		if !ok {
			return "", false, refusal("Unknown lua shebang option: " + option)
		}
		if flags == "" {
			continue
		}
		for flag := range strings.SplitSeq(flags, ",") {
			switch flag {
			case "no-writes":
				readOnly = true
			case "allow-oom", "allow-stale", "no-cluster", "allow-cross-slot-keys":
				// These are about states that the router is never in.
			default:
				return "", false, refusal("Unexpected flag in script shebang: " + flag)
			}
		}
	}
	return source[end:], readOnly, nil
}

// compile returns the code for body, or an error of the form "line: message".
func compile(body string) (code *lua.FunctionProto, err error) {
	defer func() {
		// The rewriter refuses a script by panicking, and so may gopher-lua.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	statements, err := parse.Parse(strings.NewReader(body), chunkName)
	if syntax, ok := errors.AsType[*parse.Error](err); ok {
		if syntax.Pos.Line == parse.EOF {
			return nil, fmt.Errorf("%d: %s near '<eof>'", strings.Count(body, "\n")+1, syntax.Message)
		}
		return nil, fmt.Errorf("%d: %s near '%s'", syntax.Pos.Line, syntax.Message, syntax.Token)
	}
	if err != nil {
		return nil, err
	}
	r := rewriter{constants: map[string]bool{}}
	code, err = lua.Compile(r.block(statements), chunkName)
	if invalid, ok := errors.AsType[*lua.CompileError](err); ok {
		return nil, fmt.Errorf("%d: %s", invalid.Line, invalid.Message)
	}
	if err != nil {
		return nil, err
	}
	dropArgTables(code)
	return code, nil
}

// dropArgTables turns off the table "arg" of Lua 5.0, which gopher-lua would
// allocate, unseen by the meter, in each call of a function that takes "...".
func dropArgTables(code *lua.FunctionProto) {
	code.IsVarArg &^= lua.VarArgNeedsArg
	for _, inner := range code.FunctionPrototypes {
		dropArgTables(inner)
	}
}

// Run returns the script's reply. An error of the script itself is an error reply,
// and as in Redis the script's earlier writes should stand. A non-nil error means
// that the script was stopped by a limit, by ctx or by host, and that its writes
// should be thrown away.
func (s *Script) Run(ctx context.Context, host Host, keys, args []string) (result reply.Value, err error) {
	m := machines.Get().(*machine)
	defer func() {
		if cause := recover(); cause != nil {
			result, err = reply.Value{}, whyStopped(cause)
			return
		}
		m.release()
	}()
	m.begin(ctx, host, keys, args)
	values, failed := m.protect(m.load(s))
	switch {
	case failed != nil:
		return m.errorReply(failed, s.SHA), nil
	case len(values) == 0:
		return reply.Null(), nil
	}
	return m.toReply(values[0], 0), nil
}
