package mtls

import (
	"fmt"
	"log/slog"
	"maps"
	"net"
	"sync"
	"time"
)

const (
	logInterval = time.Minute
	maxTopics   = 256 // in one interval
)

// A DistrustLog writes a Distrust to a log at most once a minute for each peer
// and reason, because a refused peer usually keeps trying. The zero DistrustLog
// is ready to use, and is safe for concurrent use.
type DistrustLog struct {
	throttle throttle
}

// Closed logs that a listener closed the connection from address because of err.
func (d *DistrustLog) Closed(log *slog.Logger, address string, err error) {
	// The peer comes back from another port each time, so only its host counts.
	host, _, _ := net.SplitHostPort(address)
	if d.throttle.due(host + err.Error()) {
		log.Warn(fmt.Sprintf("closed the connection from %s: %v", address, err), "event", "distrust")
	}
}

// dialFailed logs that address could not be dialled because of err.
func (d *DistrustLog) dialFailed(log *slog.Logger, address string, err error) {
	if d.throttle.due(address + err.Error()) {
		log.Warn(fmt.Sprintf("cannot connect to %s: %v", address, err), "event", "distrust")
	}
}

// A throttle remembers which topics have been logged lately.
type throttle struct {
	mu       sync.Mutex
	loggedAt map[string]time.Time
}

// due reports whether topic may be logged now, which is once in each interval.
func (t *throttle) due(topic string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(t.loggedAt, func(_ string, at time.Time) bool { return now.Sub(at) >= logInterval })
	_, recent := t.loggedAt[topic]
	if recent || len(t.loggedAt) >= maxTopics {
		return false
	}
	if t.loggedAt == nil {
		t.loggedAt = map[string]time.Time{}
	}
	t.loggedAt[topic] = now
	return true
}
