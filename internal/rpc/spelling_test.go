package rpc

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	"shardkv/net"
)

// hostsFile is a network with names of its own.
type hostsFile struct {
	net.TCP
	ips map[string][]string
}

func (h hostsFile) LookupHost(_ context.Context, host string) ([]string, error) {
	if ips, ok := h.ips[host]; ok {
		return ips, nil
	}
	return []string{host}, nil
}

func TestAnySpellingFindsAnAddress(t *testing.T) {
	network := hostsFile{ips: map[string][]string{"vm": {"::1", "127.0.0.1"}, "db": {"10.0.0.5"}, "both": {"10.0.0.5", "127.0.0.1"}}}
	known := []string{"127.0.0.1:1", "db:1", "bear:713", "shard-a"}
	for text, want := range map[string]string{
		"vm:1": "127.0.0.1:1", "1": "127.0.0.1:1", "localhost:01": "127.0.0.1:1",
		"10.0.0.5:1": "db:1", "BEAR:713": "bear:713", "shard-a": "shard-a",
		"vm:2": "vm:2", "10.0.0.6:1": "10.0.0.6:1", "both:1": "both:1",
	} {
		assert.Equal(t, want, FindAddress(t.Context(), network, text, known), text)
	}
}
