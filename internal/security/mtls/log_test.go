package mtls

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestEachTopicIsDueOnceAnInterval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var topics throttle
		for i := range maxTopics {
			assert.True(t, topics.due(strconv.Itoa(i)))
			assert.False(t, topics.due(strconv.Itoa(i)))
		}
		assert.False(t, topics.due("one too many"))
		time.Sleep(logInterval) // on the test's own clock
		assert.True(t, topics.due("0"))
		assert.True(t, topics.due("one too many"))
	})
}
