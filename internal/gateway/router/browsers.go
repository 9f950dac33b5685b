package router

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// Any web page can make a browser call a router, and any caller can store a
// page in one. This file keeps both harmless.

// setBrowserHeaders tells a browser not to run a response, or show it to another site.
func setBrowserHeaders(header http.Header) {
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Content-Security-Policy", "default-src 'none'; sandbox")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cache-Control", "no-cache") // a cached value must be revalidated, or it could be stale
}

// A hostGuard stops DNS rebinding, in which a site points its own name at
// 127.0.0.1 to become the router's origin. That name then shows in Host.
type hostGuard struct {
	loopback bool
	ownName  string // as the operator wrote it
}

func newHostGuard(listen string, bound net.Addr) hostGuard {
	return hostGuard{loopback: isLoopback(hostName(bound.String())), ownName: hostName(listen)}
}

// check takes any port, for the sake of tunnels. A browser never omits Host.
func (g hostGuard) check(host string) error {
	if !g.loopback || host == "" {
		return nil
	}
	if name := hostName(host); name == g.ownName || name == "localhost" || isLoopback(name) {
		return nil
	}
	return refuse(http.StatusForbidden, "a router on loopback does not answer to the host %.80q; call it as localhost or 127.0.0.1", host)
}

func hostName(hostPort string) string {
	return strings.ToLower((&url.URL{Host: hostPort}).Hostname())
}

func isLoopback(name string) bool {
	ip, err := netip.ParseAddr(name)
	return err == nil && ip.IsLoopback()
}
