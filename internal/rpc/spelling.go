package rpc

import (
	"context"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	kvnet "shardkv/net"
)

// lookupTimeout bounds all the lookups of one FindAddress together.
const lookupTimeout = 2 * time.Second

// A resolver looks up host names. A simulated network is its own resolver,
// because its names mean nothing to DNS.
type resolver interface {
	LookupHost(ctx context.Context, host string) ([]string, error)
}

// FindAddress returns the one address in known that text is a spelling of, such
// as 127.0.0.1:13101 for mymachine:13101. If there is none, or there are several,
// it returns text. It looks names up only if an address in known has text's port.
func FindAddress(ctx context.Context, network kvnet.Network, text string, known []string) string {
	address, err := ParseAddress(text)
	if err != nil || slices.Contains(known, text) {
		return text
	}
	if slices.Contains(known, address) {
		return address
	}
	names, ok := network.(resolver)
	if !ok {
		names = net.DefaultResolver
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	matches := sameAddresses(ctx, names, address, known)
	if len(matches) != 1 {
		return text
	}
	return matches[0]
}

// FindAddress is the function of that name, on the pool's network.
func (p *Pool) FindAddress(ctx context.Context, text string, known []string) string {
	return FindAddress(ctx, p.network, text, known)
}

// sameAddresses returns those in known that have address's port, and either its
// host's name or one of its host's IP addresses.
func sameAddresses(ctx context.Context, names resolver, address string, known []string) []string {
	host, port, _ := net.SplitHostPort(address)
	lookUp := func(host string) []string {
		ips, _ := names.LookupHost(ctx, host) // A name that is not found matches nothing.
		return ips
	}
	ownIPs := sync.OnceValue(func() []string { return lookUp(host) })
	isOwnIP := func(ip string) bool { return slices.Contains(ownIPs(), ip) }

	var matches []string
	for _, other := range known {
		otherHost, otherPort, _ := net.SplitHostPort(other)
		if otherPort != port {
			continue
		}
		sameName := strings.EqualFold(otherHost, host)
		if sameName || len(ownIPs()) > 0 && slices.ContainsFunc(lookUp(otherHost), isOwnIP) {
			matches = append(matches, other)
		}
	}
	return matches
}
