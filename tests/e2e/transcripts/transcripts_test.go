// Package transcripts runs the scripts in testdata against the real programs.
// Besides testscript's own commands, a script has these:
//
//	exits STATUS PROGRAM ARG...         run a program, and check its exit status
//	fails STATUS PATTERN PROGRAM ARG... the same, and it prints only one error line
//	spawn NAME PROGRAM ARG...           start a program; its output goes to NAME.out and NAME.err
//	start NAME PROGRAM ARG...           spawn, await the ready line, and put the address in $NAME
//	type NAME WORD...                   send it a line
//	eof NAME                            end its stdin
//	signal NAME INT|TERM|HUP|KILL       send it a signal
//	ended NAME STATUS                   wait for it to end, and check its exit status
//	await FILE PATTERN [VAR]            wait for a match, and put its first group in $VAR
//	until PATTERN PROGRAM ARG...        run a program again and again, until its stdout matches
//	add FILE TEXT [COUNT]               append TEXT, with Go's escapes, COUNT times
//	ports VAR...                        put a free address in each variable
//	portrun VAR COUNT                   put the first of COUNT free ports in a row in $VAR
//	alias VAR...                        put $VAR, spelled with this machine's name, in $VAR_ALIAS
//	expand FILE                         replace each $VAR in FILE
package transcripts

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"shardkv/tests/harness/process"
)

func TestTranscripts(t *testing.T) {
	programs := filepath.Dir(process.Path(t, "client"))
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("PROGRAMS", programs)
			env.Setenv("PATH", programs+string(filepath.ListSeparator)+env.Getenv("PATH"))
			env.Values[jobsKey{}] = jobs{}
			env.Values[testKey{}] = env.T()
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits":   command(2, exits),
			"fails":   command(3, fails),
			"spawn":   command(2, spawn),
			"start":   command(2, start),
			"type":    command(2, typeLine),
			"eof":     command(1, endInput),
			"signal":  command(2, sendSignal),
			"ended":   command(2, ended),
			"await":   command(2, await),
			"add":     command(2, add),
			"until":   command(2, until),
			"ports":   command(1, ports),
			"portrun": command(2, portRun),
			"alias":   command(1, alias),
			"expand":  command(1, expand),
		},
	})
}

func command(minArgs int, run func(*testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated || len(args) < minArgs {
			ts.Fatalf("this command takes at least %d arguments, and no !", minArgs)
		}
		run(ts, args)
	}
}

func exits(ts *testscript.TestScript, args []string) {
	checkStatus(ts, ts.Exec(args[1], args[2:]...), args[0])
}

func fails(ts *testscript.TestScript, args []string) {
	checkStatus(ts, ts.Exec(args[2], args[3:]...), args[0])
	oneLine := compile(ts, `\Aerror: .*(`+args[1]+`).*\n\z`)
	if ts.ReadFile("stdout") != "" || !oneLine.MatchString(ts.ReadFile("stderr")) {
		ts.Fatalf("want no stdout, and stderr to match %s", oneLine)
	}
}

func checkStatus(ts *testscript.TestScript, err error, want string) {
	status := 0
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(status) != want {
		ts.Fatalf("exit status %d, want %s", status, want)
	}
}

func add(ts *testscript.TestScript, args []string) {
	text, err := strconv.Unquote(`"` + args[1] + `"`)
	ts.Check(err)
	count := 1
	if len(args) > 2 {
		count, err = strconv.Atoi(args[2])
		ts.Check(err)
	}
	file := appendTo(ts, args[0])
	defer file.Close()
	_, err = file.WriteString(strings.Repeat(text, count))
	ts.Check(err)
}

// ports is for an address that is named before anything listens there, or that is
// used again after a stop. Meanwhile no other test may be given it.
func ports(ts *testscript.TestScript, names []string) {
	for _, name := range names {
		ts.Setenv(name, process.FreeAddress(testOf(ts)))
	}
}

// portRun is for "kvctl up --data-dir", which comes back on the ports that it had.
func portRun(ts *testscript.TestScript, args []string) {
	count, err := strconv.Atoi(args[1])
	ts.Check(err)
	ts.Setenv(args[0], strconv.Itoa(process.FreePorts(testOf(ts), count)))
}

func alias(ts *testscript.TestScript, names []string) {
	host, err := os.Hostname()
	ts.Check(err)
	// The hosts file is read first, so that no question goes to a name server.
	hosts, _ := os.ReadFile("/etc/hosts")
	if !regexp.MustCompile(`(?m)^127\.0\.0\.1\s(.*\s)?` + regexp.QuoteMeta(host) + `(\s|$)`).Match(hosts) {
		testOf(ts).Skip("this machine's name does not stand for 127.0.0.1")
	}
	for _, name := range names {
		ts.Setenv(name+"_ALIAS", strings.Replace(ts.Getenv(name), "127.0.0.1", host, 1))
	}
}

type testKey struct{}

func testOf(ts *testscript.TestScript) testing.TB { return ts.Value(testKey{}).(testing.TB) }

func expand(ts *testscript.TestScript, args []string) {
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(os.Expand(ts.ReadFile(args[0]), ts.Getenv)), 0o600))
}

func appendTo(ts *testscript.TestScript, name string) *os.File {
	file, err := os.OpenFile(ts.MkAbs(name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	ts.Check(err)
	return file
}

func compile(ts *testscript.TestScript, pattern string) *regexp.Regexp {
	compiled, err := regexp.Compile(pattern)
	ts.Check(err)
	return compiled
}
