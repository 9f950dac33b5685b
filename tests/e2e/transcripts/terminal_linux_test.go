package transcripts

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"shardkv/tests/harness/process"
)

// A terminal has a program at its other end.
type terminal struct {
	t        *testing.T
	keyboard io.Writer
	screen   *process.Output
	program  *exec.Cmd
}

func openTerminal(t *testing.T, kind string, columns uint16, server string) terminal {
	term := runOnTerminal(t, kind, columns, "simple_client", server)
	term.await("> ")
	return term
}

func runOnTerminal(t *testing.T, kind string, columns uint16, program string, args ...string) terminal {
	near, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	require.NoError(t, err)
	t.Cleanup(func() { near.Close() })
	require.NoError(t, unix.IoctlSetPointerInt(int(near.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(near.Fd()), unix.TIOCGPTN)
	require.NoError(t, err)
	far, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	defer far.Close()
	require.NoError(t, unix.IoctlSetWinsize(int(far.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: columns}))

	cmd := exec.CommandContext(t.Context(), process.Path(t, program), args...)
	cmd.Env = append(cmd.Environ(), "TERM="+kind)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = far, far, far
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // The end of the test kills it.

	term := terminal{t: t, keyboard: near, screen: &process.Output{}, program: cmd}
	go func() { _, _ = io.Copy(term.screen, near) }()
	return term
}

// enter types a line, and waits for the screen to show want.
func (term terminal) enter(line, want string) {
	term.t.Helper()
	_, err := io.WriteString(term.keyboard, line+"\r")
	require.NoError(term.t, err)
	term.await(want)
}

func (term terminal) await(want string) {
	term.t.Helper()
	require.EventuallyWithT(term.t, func(t *assert.CollectT) {
		assert.Contains(t, term.screen.String(), want)
	}, waitTimeout, checkInterval)
}

func TestWhatIsTypedIsStoredOrRefused(t *testing.T) {
	server := process.StartNode(t, "server", "0").Addr
	long := strings.Repeat("x", 5000)

	term := openTerminal(t, "xterm", 80, server)
	term.enter("put\ttab\t'a\tb'\rget tab", `Got value: a\tb`)
	term.enter("put long "+long+"\rget long", "Got value: "+long)
	term.enter("put odd 1\x1bO", "a key sent a sequence")
	term.enter("put odd caf\xe9", "it is not UTF-8")
	term.enter("get odd", "no such key")

	for _, term := range []terminal{openTerminal(t, "dumb", 80, server), openTerminal(t, "xterm", 0, server)} {
		term.enter("put cut "+long, "the line is too long")
		term.enter("get cut", "no such key")
	}
}

func TestThePromptHasAStarDuringATransaction(t *testing.T) {
	term := runOnTerminal(t, "xterm", 80, "client", process.StartNode(t, "shardcontroller", "0").Addr)
	term.await("client> ")
	term.enter("begin", "client*> ")
	term.enter("abort\rcommit", "no transaction is open")
	assert.Contains(t, term.screen.String(), "client> commit")
}

func TestAServerWhoseStderrIsFullServesAndStops(t *testing.T) {
	unread, stderr, err := os.Pipe()
	require.NoError(t, err)
	defer unread.Close()
	defer stderr.Close()
	size, err := unix.FcntlInt(stderr.Fd(), unix.F_GETPIPE_SZ, 0)
	require.NoError(t, err)
	_, err = stderr.Write(make([]byte, size))
	require.NoError(t, err)

	controller := process.StartNode(t, "shardcontroller", "0").Addr
	var stdout process.Output
	server := exec.CommandContext(t.Context(), process.Path(t, "server"), "--verbose", "0", controller)
	server.Stdout, server.Stderr = &stdout, stderr
	require.NoError(t, server.Start())
	exited := make(chan error, 1)
	go func() { exited <- server.Wait() }()
	require.Eventually(t, func() bool { return strings.Contains(stdout.String(), "Listening") }, waitTimeout, checkInterval)

	process.StartNode(t, "server", "0", controller)
	process.Run(t, "client", controller, "balance")
	process.Run(t, "client", controller, "multiput", "0", "first", "z", "last")
	require.NoError(t, server.Process.Signal(syscall.SIGTERM))
	require.Eventually(t, func() bool { return len(exited) > 0 }, waitTimeout, checkInterval)
	assert.NoError(t, <-exited)
	process.Run(t, "client", controller, "multiget", "0", "z")
}
