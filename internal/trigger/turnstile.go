package trigger

import "context"

// A Turnstile lets goroutines through one at a time, in the order of their
// arrival. It is a sync.Mutex that works with a context.
type Turnstile chan struct{}

// NewTurnstile returns a Turnstile that nobody has entered.
func NewTurnstile() Turnstile { return make(Turnstile, 1) }

// Enter waits for the caller's turn. It fails if ctx ends first.
func (t Turnstile) Enter(ctx context.Context) error {
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Leave ends the turn that Enter began.
func (t Turnstile) Leave() { <-t }
