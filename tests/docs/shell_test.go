package docs

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/tests/harness/process"
)

const (
	storyLimit    = 90 * time.Second
	waitTimeout   = 30 * time.Second
	checkInterval = 10 * time.Millisecond
)

// adaptations are all that is changed in a command, besides its ports.
var adaptations = []struct{ pattern, replacement string }{
	// Default ports are spelt out, so that they are mapped too. A later flag overrides these.
	{`make run( ARGS="(.*)")?`, `make run ARGS="--port 13100 $2"`},
	{`kvctl up`, `$0 --port 13100`},
	{`^(build/)?router`, `$0 --listen 7000`},
	// These two fail on an error, and print as they would on a terminal.
	{`redis-cli`, `$0 -p 6379 -e --no-raw`},
	{`curl`, `$0 --noproxy '*' --fail-with-body --no-progress-meter`},
	// Timed runs are cut short.
	{`kvctl bench.*`, `$0 --keys 500 --seconds 0.2`},
	// The three machines are this one.
	{`10\.0\.0\.\d`, `127.0.0.1`},
}

var (
	// serves matches the commands that run until they are stopped, and print readyLine.
	serves    = regexp.MustCompile(`^(build/)?(shardcontroller|server|router) |kvctl up|make run`)
	readyLine = regexp.MustCompile(`Listening on address|Dashboard on:`)
	tools     = regexp.MustCompile(`\b(curl|openssl|redis-cli) `)
)

// A shell is one bash, in an empty directory that has the Makefile and build/.
type shell struct {
	t        *testing.T
	dir      string
	ports    portMap
	script   io.Writer
	statuses *bufio.Reader
	keyboard io.Writer // the stdin of what would have a terminal of its own
	outputs  []output
	starting []output // of servers that may not be ready yet
	terminal output   // of the last command that reads the keyboard
}

// An output is what a command prints on stdout and stderr, from some point on.
type output struct {
	line, file string
	offset     int
}

func (o output) String() string {
	text, _ := os.ReadFile(o.file) // Until the file is there, nothing has been printed.
	return string(text[o.offset:])
}

func startShell(t *testing.T) *shell {
	s := &shell{t: t, dir: t.TempDir(), ports: claimPorts(t)}
	programs := filepath.Dir(process.Path(t, "kvctl"))
	require.NoError(t, os.Symlink(programs, filepath.Join(s.dir, "build")))
	s.save("Makefile", readFile(t, "Makefile"))
	keys, keyboard, err := os.Pipe()
	require.NoError(t, err)
	defer keys.Close()

	ctx, cancel := context.WithTimeout(t.Context(), storyLimit)
	bash := exec.CommandContext(ctx, "bash")
	bash.Dir, bash.ExtraFiles, bash.Stderr = s.dir, []*os.File{keys}, t.Output()
	// BUILD=true keeps make from building what is built already.
	bash.Env = append(bash.Environ(), "PATH="+programs+":"+os.Getenv("PATH"), "TMPDIR="+s.dir, "MAKEFLAGS=-s BUILD=true")
	bash.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	bash.Cancel = func() error { return syscall.Kill(-bash.Process.Pid, syscall.SIGKILL) }
	s.script, err = bash.StdinPipe()
	require.NoError(t, err)
	statuses, err := bash.StdoutPipe()
	require.NoError(t, err)
	s.statuses, s.keyboard = bufio.NewReader(statuses), keyboard
	require.NoError(t, bash.Start())
	t.Cleanup(func() {
		cancel()
		_ = bash.Wait() // It was killed.
		keyboard.Close()
		s.logIfFailed()
	})
	// Every child inherits descriptor 4, so Wait returns once all are gone.
	// The trap ends them even if this process dies.
	fmt.Fprintln(s.script, `exec 4>&2; trap 'kill -KILL -$$' EXIT`)
	return s
}

func (s *shell) logIfFailed() {
	for _, o := range s.outputs {
		if s.t.Failed() {
			s.t.Logf("$ %s\n%s", o.line, o)
		}
	}
}

func (s *shell) save(name, text string) {
	path := filepath.Join(s.dir, name)
	require.NoError(s.t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(s.t, os.WriteFile(path, []byte(text), 0o644))
}

// enter types a command as a reader would: what does not end is left running,
// and anything else waits until the servers are ready.
func (s *shell) enter(c command) (printed output, succeeded bool) {
	line := s.adapt(c.line)
	switch {
	case c.atClient:
		s.awaitServers() // Otherwise their first lines could pass for this command's output.
		s.terminal.offset += len(s.terminal.String())
		fmt.Fprintln(s.keyboard, line)
		return s.terminal, true
	case serves.MatchString(line):
		if !strings.HasSuffix(line, "&") {
			line += " <&3 &"
		}
		s.terminal, succeeded = s.execute(line)
		s.starting = append(s.starting, s.terminal)
		return s.terminal, succeeded
	}
	s.awaitServers()
	return s.execute(line)
}

func (s *shell) adapt(line string) string {
	for _, tool := range tools.FindAllStringSubmatch(line, -1) {
		if _, err := exec.LookPath(tool[1]); err != nil && os.Getenv("CI") != "true" {
			s.t.Skipf("install %s to run this test", tool[1])
		}
	}
	for _, a := range adaptations {
		line = regexp.MustCompile(a.pattern).ReplaceAllString(line, a.replacement)
	}
	return s.ports.applyToCode(s.t, strings.ReplaceAll(line, "~/", "./"))
}

func (s *shell) execute(line string) (printed output, succeeded bool) {
	printed = output{line: line, file: filepath.Join(s.dir, fmt.Sprint(".output", len(s.outputs)))}
	s.outputs = append(s.outputs, printed)
	fmt.Fprintf(s.script, "{ %s\n} </dev/null >%q 2>&1; echo $?\n", line, printed.file)
	status, err := s.statuses.ReadString('\n')
	require.NoError(s.t, err, "did not end: %s", line)
	return printed, status == "0\n"
}

func (s *shell) awaitServers() {
	for _, o := range s.starting {
		require.EventuallyWithT(s.t, func(t *assert.CollectT) {
			assert.Regexp(t, readyLine, o.String())
		}, waitTimeout, checkInterval, "never ready: %s", o.line)
	}
	s.starting = nil
}
