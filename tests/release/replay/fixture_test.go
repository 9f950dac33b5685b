package replay

import (
	"compress/gzip"
	"encoding/hex"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"shardkv/internal/protocol"
)

// fixture was recorded from the release. If a test fails on it, mend the code.
// Never record it again from newer code.
//
// The release ran its own tests, and some scripted edge cases, with a probe in
// Apply and Restore that wrote down what each state machine was given. A few
// histories that between them show every kind of outcome were kept, with the
// release's replies and snapshots. Read them with zcat: a line is an action,
// followed by encoded messages in hex.
const fixture = "testdata/version1.txt.gz"

// A history is what happened to one state machine, which began empty.
type history struct {
	role  string // "server" or "controller"
	line  int    // where it begins in the fixture
	steps []step
}

// A step is one line of the fixture.
type step struct {
	line int
	// action is "apply", with a command and its reply. Or it is "restore" or
	// "snapshot", with a snapshot's records.
	action   string
	messages []protocol.Message
}

// readHistories returns the histories of one role. Each call decodes them anew,
// because a machine may keep and change the messages that it is given.
func readHistories(t *testing.T, role string) []history {
	t.Helper()
	var histories []history
	number, wanted := 0, false
	for line := range strings.Lines(readFixture(t)) {
		number++
		words := strings.Fields(line)
		if words[0] == "history" {
			wanted = words[1] == role
			if wanted {
				histories = append(histories, history{role: role, line: number})
			}
		} else if wanted {
			last := &histories[len(histories)-1]
			last.steps = append(last.steps, step{line: number, action: words[0], messages: decode(t, words[1:])})
		}
	}
	require.NotEmpty(t, histories)
	return histories
}

func readFixture(t *testing.T) string {
	t.Helper()
	file, err := os.Open(fixture)
	require.NoError(t, err)
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	require.NoError(t, err)
	text, err := io.ReadAll(unzipped)
	require.NoError(t, err)
	return string(text)
}

func decode(t *testing.T, words []string) []protocol.Message {
	var messages []protocol.Message
	for _, word := range words {
		data, err := hex.DecodeString(word)
		require.NoError(t, err)
		message, err := protocol.Decode(data)
		require.NoError(t, err)
		messages = append(messages, message)
	}
	return messages
}
