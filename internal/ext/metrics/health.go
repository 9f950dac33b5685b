package metrics

import (
	"encoding/json"
	"net/http"

	"shardkv/internal/protocol"
)

// health is what a member's /healthz says.
type health struct {
	Status string `json:"status"`
	Name   string `json:"name,omitempty"` // a server's
	Role   string `json:"role"`
	Term   uint64 `json:"term"`
	Leader string `json:"leader"`
	Detail string `json:"detail,omitempty"` // how its disk has failed

	Warnings []string `json:"warnings,omitempty"` // about certificates; they do not change the status
}

const healthy = "ok"

func (m *Member) serveHealth(w http.ResponseWriter, r *http.Request) {
	report := health{Status: "starting"}
	if c, err := m.inspect(r.Context()); err == nil {
		report = health{Status: m.judge(c), Name: c.Name, Role: c.Role.String(), Term: c.Term, Leader: c.Leader, Detail: c.diskFailure}
	}
	report.Warnings = m.credentials.Warnings()
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	if report.Status != healthy {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	_ = json.NewEncoder(w).Encode(report) // A probe that has gone needs no answer.
}

func (m *Member) judge(c condition) string {
	switch {
	case c.diskFailure != "":
		return "read-only"
	case c.Leader == "":
		return "leaderless"
	case c.Role == protocol.Leader && c.ReadOnly:
		return "read-only"
	case m.program == Server && !c.Serving:
		return "waiting"
	}
	return healthy
}
