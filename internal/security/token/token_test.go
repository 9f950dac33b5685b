package token

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func load(t *testing.T, content string) (*Token, error) {
	path := filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return Load(path)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for _, content := range []string{"s3c", "s3c\n", "s3c\r\n\r\n", "\ufeffs3c\r\n", "\n s3c \t\n", "\xff\xfes\x003\x00c\x00\r\x00\n\x00"} {
		token, err := load(t, content)
		require.NoError(t, err, "%q", content)
		assert.True(t, token.Matches("s3c"), "%q", content)
		for _, guess := range []string{"", "s3", "s3cc", "S3C", "s3c\n"} {
			assert.False(t, token.Matches(guess), "%q", guess)
		}
		assert.NotContains(t, fmt.Sprintf("%v %+v %#v", token, *token, token), "s3c")
	}
}

func TestBadFilesAreRefusedAndNotQuoted(t *testing.T) {
	for content, flaw := range map[string]string{
		"": "is empty", "\ufeff \r\n": "is empty", "# the old one\ns3c": "has a comment",
		"s3c\x00": "not plain text", "s3c\xff": "not plain text", strings.Repeat("s3c", MaxBytes): "is over 4096 bytes",
	} {
		_, err := load(t, content)
		require.ErrorContains(t, err, flaw)
		assert.NotContains(t, err.Error(), "s3c")
	}
	_, err := Load(t.TempDir())
	assert.ErrorContains(t, err, "is a directory")
}

func TestTheFileIsFollowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		token, err := load(t, "old\n")
		require.NoError(t, err)
		for _, step := range []struct{ content, admitted, problem string }{
			{"", "old", "is empty"},
			{"ol", "old", "half written"},
			{"old\nne", "old", "half written"},
			{"old\r\nnew\r\n", "old new", ""},
			{"new\x00\n", "old new", "not plain text"},
			{"new\n", "new", ""},
		} {
			require.NoError(t, os.WriteFile(token.path, []byte(step.content), 0o600))
			time.Sleep(time.Minute) // on the test's own clock
			var admitted []string
			for _, guess := range []string{"old", "new", "ol", "ne", ""} {
				if token.Matches(guess) {
					admitted = append(admitted, guess)
				}
			}
			assert.Equal(t, strings.Fields(step.admitted), admitted, "%q", step.content)
			assert.Equal(t, admitted[0], token.Reveal())
			if problem := token.Report().Problem; step.problem == "" {
				assert.NoError(t, problem)
			} else {
				assert.ErrorContains(t, problem, step.problem)
			}
		}
	})
}
