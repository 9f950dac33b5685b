package router

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"shardkv/client"
)

func TestAFailedDiskDegradesTheHealth(t *testing.T) {
	status := client.Status{Servers: []client.ServerStatus{{Name: "a", State: "up", Leader: "a:1"}}}
	status.Controller.Members = []client.MemberStatus{{Up: true}}
	assert.Equal(t, "ok", healthOf(status).Status)

	status.Servers[0].State = "read-only"
	status.Controller.Members[0].Up = false
	report := healthOf(status)
	assert.Equal(t, "degraded", report.Status)
	assert.Equal(t, "a full or failed disk at the controller, a", report.Detail)
}
