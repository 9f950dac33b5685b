package router

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"shardkv/client"
	"shardkv/internal/ext/metrics"
)

// The two types of a 503. Every other problem is told by its status alone.
const (
	typeUnavailable    = "/problems/unavailable"
	typeUnknownOutcome = "/problems/unknown-outcome"
)

// A problem is an error as application/problem+json (RFC 9457).
type problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
}

func (p *problem) Error() string { return p.Detail }

func (p *problem) outcome() metrics.Outcome {
	switch {
	case p.Type == typeUnavailable, p.Status == http.StatusInsufficientStorage:
		return metrics.Unavailable
	case p.Type == typeUnknownOutcome:
		return metrics.Unknown
	case p.Status == http.StatusUnauthorized, p.Status == http.StatusForbidden:
		return metrics.Denied
	case p.Status == http.StatusNotFound, p.Status == http.StatusPreconditionFailed:
		return metrics.OK
	}
	return metrics.Invalid
}

func refuse(status int, format string, args ...any) *problem {
	return &problem{"about:blank", http.StatusText(status), status, fmt.Sprintf(format, args...)}
}

// asProblem claims that nothing was applied only where the client is sure.
func asProblem(err error) *problem {
	if p, ok := errors.AsType[*problem](err); ok {
		return p
	}
	switch {
	case errors.Is(err, client.ErrInvalid):
		return refuse(http.StatusBadRequest, "%v", err)
	case errors.Is(err, client.ErrFull):
		return refuse(http.StatusInsufficientStorage, "%v", err)
	case errors.Is(err, client.ErrUnavailable), errors.Is(err, client.ErrNoOwner):
		return &problem{typeUnavailable, "Certainly not applied", http.StatusServiceUnavailable, err.Error()}
	}
	return &problem{typeUnknownOutcome, "Outcome unknown", http.StatusServiceUnavailable, err.Error()}
}

func (x exchange) sendProblem(p *problem) {
	if p.Type == typeUnavailable {
		// An unknown outcome never gets this header, since clients take it as permission to repeat.
		x.w.Header().Set("Retry-After", "1")
	}
	encoded, _ := json.Marshal(p) // Strings and numbers always encode.
	x.sendJSON(p.Status, "application/problem+json", encoded)
}
