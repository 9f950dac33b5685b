package transcripts

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	atPause    = "(Enter goes on"
	atQuestion = "if you cannot say: "
	ctrlC      = "\x03"
	ctrlD      = "\x04"
)

// reply waits for the nth prompt of a kind, and then presses keys.
func (term terminal) reply(prompt string, nth int, keys string) {
	term.t.Helper()
	require.EventuallyWithT(term.t, func(t *assert.CollectT) {
		screen := term.screen.String()
		assert.GreaterOrEqual(t, strings.Count(screen, prompt), nth, screen)
	}, waitTimeout, checkInterval)
	_, err := io.WriteString(term.keyboard, keys)
	require.NoError(term.t, err)
}

func TestALessonAtATerminalAsksAndEndsAtAPrompt(t *testing.T) {
	term := runOnTerminal(t, "xterm", 80, "kvctl", "lesson", "retries")
	for i, answer := range []string{"a", "x", "?"} {
		term.reply(atPause, i+1, "\r")
		term.reply(atQuestion, i+1, answer+"\r")
	}
	term.reply(atPause, 4, "\r")
	term.await(`You predicted "x", but the answer is "xx".`)
	term.await("You got 1 of 3 predictions right")

	term.await("\nclient> ")
	term.enter("pri\tst\tb\t", "plum: x")
	term.enter("kill bee", "lost 1 key for good")
	term.enter("move ant 0 Z\rwait", "waiting for")
	term.reply("waiting for", 1, ctrlC)
	term.await("error: ")
	term.enter("get kiwi\rprint store ant", "kiwi: x")
	term.enter("exit", "")
	assert.NoError(t, term.program.Wait())
}

func TestALessonCanBeLeftAtAQuestion(t *testing.T) {
	for _, key := range []string{ctrlC, ctrlD} {
		term := runOnTerminal(t, "xterm", 80, "kvctl", "lesson", "ranges")
		term.reply(atQuestion, 1, "\r")
		term.reply(atQuestion, 2, key)
		assert.NoError(t, term.program.Wait())
		assert.NotContains(t, term.screen.String(), "bob@bee")
	}
}
