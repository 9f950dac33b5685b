// Package throttle keeps a peer that retries from filling a log.
package throttle

import (
	"maps"
	"sync"
	"time"
)

const (
	interval  = time.Minute
	maxTopics = 256 // in one interval
)

// Topics remembers what has been said lately. The zero Topics is ready to use,
// and is safe for concurrent use.
type Topics struct {
	mu   sync.Mutex
	said map[string]time.Time
}

// Due reports whether topic may be logged now, which is once a minute.
func (t *Topics) Due(topic string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(t.said, func(_ string, at time.Time) bool { return now.Sub(at) >= interval })
	if _, recent := t.said[topic]; recent || len(t.said) >= maxTopics {
		return false
	}
	if t.said == nil {
		t.said = map[string]time.Time{}
	}
	t.said[topic] = now
	return true
}
