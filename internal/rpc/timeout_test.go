package rpc

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestOnlyCallsWithinTheSlackShareALimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var shared SharedTimeout
		began := time.Now()
		next := func() context.Context { return shared.Next(t.Context(), time.Minute, time.Second) }
		first := next()
		time.Sleep(time.Second)
		assert.Same(t, first, next())
		time.Sleep(time.Second)
		later := next()

		<-first.Done()
		assert.Equal(t, time.Minute, time.Since(began))
		assert.NoError(t, later.Err())
	})
}
