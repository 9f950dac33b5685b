package console

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A heldStream takes nothing until it is released, like a full pipe.
type heldStream struct {
	released chan struct{}
	delay    time.Duration
	text     strings.Builder
}

func (s *heldStream) Write(p []byte) (int, error) {
	<-s.released
	time.Sleep(s.delay)
	return s.text.Write(p)
}

func TestAStderrThatNobodyReadsBlocksNothing(t *testing.T) {
	for _, json := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			stderr := &heldStream{released: make(chan struct{})}
			c := New(io.Discard, stderr)
			c.SetJSON(json)
			log := c.Logger(false)
			log.Info("filler, which the writer is stuck on")
			synctest.Wait()

			const fillers = 2000
			began := time.Now()
			for range fillers - 1 {
				log.Info("filler" + strings.Repeat(".", 1000))
			}
			c.SetPrompt(nil)
			assert.Zero(t, time.Since(began), "the log waited")
			c.Note("a note")
			c.Error(errors.New("the last line"))
			c.Drain()
			assert.Equal(t, stallTimeout, time.Since(began), "a stall is waited for only once")

			close(stderr.released)
			synctest.Wait()
			text := stderr.text.String()
			report := regexp.MustCompile(`dropped (\d+) lines`).FindStringSubmatch(text)
			require.NotNil(t, report)
			dropped, _ := strconv.Atoi(report[1])
			assert.Equal(t, fillers, dropped+strings.Count(text, "filler"))
			assert.Equal(t, json, strings.Contains(text, fmt.Sprintf(`"event":"log-dropped","lines":%d}`, dropped)))
			assert.Regexp(t, `the last line.*\n$`, text[len(text)-100:])
		})
	}
}

func TestDrainWaitsForASlowReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stderr := &heldStream{released: make(chan struct{}), delay: stallTimeout / 2}
		close(stderr.released)
		c := New(io.Discard, stderr)
		for range 5 {
			c.Logger(false).Info("line")
		}
		c.Drain()
		assert.Equal(t, 5, strings.Count(stderr.text.String(), "line"))
	})
}

func TestAProgramWithoutALogWaitsForItsReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stderr := &heldStream{released: make(chan struct{})}
		time.AfterFunc(time.Minute, func() { close(stderr.released) })
		New(io.Discard, stderr).Error(errors.New("a script's mistake"))
		assert.Equal(t, "error: a script's mistake\n", stderr.text.String())
	})
}
