package throttle

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestEachTopicIsDueOnceAnInterval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var topics Topics
		for i := range maxTopics {
			assert.True(t, topics.Due(strconv.Itoa(i)))
			assert.False(t, topics.Due(strconv.Itoa(i)))
		}
		assert.False(t, topics.Due("one too many"))
		time.Sleep(interval) // on the test's own clock
		assert.True(t, topics.Due("0"))
		assert.True(t, topics.Due("one too many"))
	})
}
