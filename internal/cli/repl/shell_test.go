package repl

import (
	"bufio"
	"context"
	"io"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/internal/cli"
	"shardkv/internal/cli/console"
)

func echoShell(stdout, stderr io.Writer) *Shell {
	out := console.New(stdout, stderr)
	return New(out, "test", Commands{{
		Name: "echo", Args: "WORD [WORD]", Summary: "print words", MinArgs: 1, MaxArgs: 2,
		Complete: OneOf("bear:713", "bee:1", "tiger:9999"),
		Run: func(_ context.Context, args []string) error {
			out.Line(strings.Join(args, "|"))
			return nil
		},
	}})
}

func TestAPipeGoesOnAfterAnErrorUntilExit(t *testing.T) {
	var stdout, stderr strings.Builder
	const input = "  # it's a \"comment\n\nECHO a #b\nfrob\necho\necho 1 2 3\nhelp echo\nexit\necho late\n"
	err := echoShell(&stdout, &stderr).runPipe(t.Context(), strings.NewReader(input))

	require.ErrorIs(t, err, cli.ErrReported)
	assert.Equal(t, "a|#b\n  echo WORD [WORD]   print words\n", stdout.String())
	assert.Equal(t, `error: unknown command "frob"; help lists the commands
error: too few arguments; usage: echo WORD [WORD]
error: too many arguments; usage: echo WORD [WORD]
`, stderr.String())
}

func TestAResultIsFlushedBeforeTheNextRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stdin, typed := io.Pipe()
		printed, stdout := io.Pipe()
		done := make(chan error)
		go func() { done <- echoShell(stdout, io.Discard).runPipe(t.Context(), stdin) }()

		_, err := io.WriteString(typed, "echo a\n")
		require.NoError(t, err)
		line, err := bufio.NewReader(printed).ReadString('\n')
		require.NoError(t, err)
		assert.Equal(t, "a\n", line)

		require.NoError(t, typed.Close())
		assert.NoError(t, <-done)
	})
}

func TestServingOutlivesThePipe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		done := make(chan error, 1)
		go func() { done <- echoShell(io.Discard, io.Discard).servePipe(ctx, strings.NewReader("echo a\n")) }()

		synctest.Wait()
		assert.Empty(t, done)
		cancel()
		assert.NoError(t, <-done)
	})
}

func TestCompletion(t *testing.T) {
	commands := echoShell(io.Discard, io.Discard).commands
	for typed, want := range map[string][]string{
		"":          {"echo ", "help ", "exit "},
		" E":        {" echo ", " exit "},
		"echo be":   {"echo bear:713 ", "echo bee:1 "},
		"ECHO é t":  {"ECHO é tiger:9999 "},
		"help ":     {"help echo "},
		"echo a b ": nil,
		"exit ":     nil,
		"frob ":     nil,
	} {
		var lines []string
		head, endings := commands.complete(t.Context(), typed)
		for _, ending := range endings {
			lines = append(lines, head+ending)
		}
		assert.Equal(t, want, lines, "after %q", typed)
	}
}
