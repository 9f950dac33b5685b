package transcripts

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

const (
	// waitTimeout bounds every wait. Only a script that is about to fail uses it up.
	waitTimeout   = 20 * time.Second
	checkInterval = 5 * time.Millisecond
)

// A job is a program in the background. Unlike with testscript's &, a script
// can type to it, and read its output while it runs.
type job struct {
	process *os.Process
	stdin   io.WriteCloser
	done    chan struct{}
	outcome error // set once done is closed
}

type (
	jobs    map[string]*job
	jobsKey struct{}
)

func findJob(ts *testscript.TestScript, name string) *job {
	j, ok := ts.Value(jobsKey{}).(jobs)[name]
	if !ok {
		ts.Fatalf("no job is called %s", name)
	}
	return j
}

func spawn(ts *testscript.TestScript, args []string) {
	name := args[0]
	stdout, stderr := appendTo(ts, name+".out"), appendTo(ts, name+".err")
	defer stdout.Close()
	defer stderr.Close()

	cmd := exec.Command(filepath.Join(ts.Getenv("PROGRAMS"), args[1]), args[2:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = ts.MkAbs("."), stdout, stderr
	stdin, err := cmd.StdinPipe()
	ts.Check(err)
	ts.Check(cmd.Start())

	j := &job{process: cmd.Process, stdin: stdin, done: make(chan struct{})}
	ts.Value(jobsKey{}).(jobs)[name] = j
	go func() {
		defer close(j.done)
		j.outcome = cmd.Wait()
	}()
	ts.Defer(func() {
		_ = j.process.Kill() // it may have ended already
		<-j.done
	})
}

func start(ts *testscript.TestScript, args []string) {
	spawn(ts, args)
	await(ts, []string{args[0] + ".out", `^Listening on address (\S+)\n`, args[0]})
}

func typeLine(ts *testscript.TestScript, args []string) {
	_, err := fmt.Fprintln(findJob(ts, args[0]).stdin, strings.Join(args[1:], " "))
	ts.Check(err)
}

func endInput(ts *testscript.TestScript, args []string) {
	ts.Check(findJob(ts, args[0]).stdin.Close())
}

func sendSignal(ts *testscript.TestScript, args []string) {
	signals := map[string]os.Signal{"INT": syscall.SIGINT, "TERM": syscall.SIGTERM, "HUP": syscall.SIGHUP, "KILL": syscall.SIGKILL}
	ts.Check(findJob(ts, args[0]).process.Signal(signals[args[1]]))
}

func ended(ts *testscript.TestScript, args []string) {
	j := findJob(ts, args[0])
	defer func() { ts.Logf("[%s.err]\n%s", args[0], ts.ReadFile(args[0]+".err")) }()
	select {
	case <-j.done:
		checkStatus(ts, j.outcome, args[1])
	case <-time.After(waitTimeout):
		ts.Fatalf("%s is still running", args[0])
	}
}

func await(ts *testscript.TestScript, args []string) {
	pattern := compile(ts, "(?m)"+args[1])
	for deadline := time.Now().Add(waitTimeout); time.Now().Before(deadline); <-time.After(checkInterval) {
		if match := pattern.FindStringSubmatch(ts.ReadFile(args[0])); match != nil {
			if len(args) > 2 {
				ts.Setenv(args[2], match[1])
			}
			return
		}
	}
	ts.Fatalf("no match for %s in %s:\n%s", pattern, args[0], ts.ReadFile(args[0]))
}

// until is for the figures of status, which are as old as the last poll.
func until(ts *testscript.TestScript, args []string) {
	pattern := compile(ts, "(?m)"+args[0])
	for deadline := time.Now().Add(waitTimeout); time.Now().Before(deadline); <-time.After(10 * checkInterval) {
		if ts.Check(ts.Exec(args[1], args[2:]...)); pattern.MatchString(ts.ReadFile("stdout")) {
			return
		}
	}
	ts.Fatalf("no match for %s", pattern)
}
