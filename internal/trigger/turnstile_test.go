package trigger

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTurnsComeInOrderAndSkipWhoeverGaveUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		turnstile, entered := NewTurnstile(), make(chan int, 3)
		require.NoError(t, turnstile.Enter(t.Context()))
		impatient, giveUp := context.WithCancel(t.Context())
		for i, ctx := range []context.Context{t.Context(), impatient, t.Context()} {
			go func() {
				if turnstile.Enter(ctx) == nil {
					entered <- i
				}
			}()
			synctest.Wait()
		}
		giveUp()
		for _, next := range []int{0, 2} {
			synctest.Wait()
			require.Empty(t, entered)
			turnstile.Leave()
			assert.Equal(t, next, <-entered)
		}
	})
}
