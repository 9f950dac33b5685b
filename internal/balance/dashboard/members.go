package dashboard

import (
	"context"
	"net"
	"net/url"
	"slices"
	"sync"
	"time"

	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// Only the controller's leader has figures to show. So a page asks ahead of time
// where the other members' pages are: once its own member is dead, it cannot.

const memberTimeout = time.Second

// A sibling is the page of another member of the controller.
type sibling struct {
	Address string `json:"address"`
	URL     string `json:"url"`
}

// tellURL adds this page's URL to the member's figures, for a caller that can read it.
func (d *Dashboard) tellURL(ctx context.Context, reply protocol.Message) {
	if stats, ok := reply.(*protocol.MemberStats); ok && rpc.CallerVersion(ctx) > protocol.Version1 {
		stats.Dashboard = d.options.URL
	}
}

// siblings leaves out the members that do not answer, or have no page.
func (d *Dashboard) siblings(ctx context.Context) []sibling {
	controller := d.controller.Load()
	if controller == nil || d.options.Network == nil {
		return []sibling{}
	}
	ctx, cancel := context.WithTimeout(ctx, memberTimeout)
	defer cancel()
	own, err := protocol.Expect[*protocol.MemberStats]((*controller)(ctx, &protocol.Inspect{}))
	if err != nil || len(own.Health.Members) < 2 {
		return []sibling{}
	}
	pool := rpc.NewPool(d.options.Network)
	defer pool.Close()
	siblings := make([]sibling, len(own.Health.Members))
	var asking sync.WaitGroup
	for i, address := range own.Health.Addresses() {
		asking.Go(func() {
			if stats, err := protocol.Expect[*protocol.MemberStats](pool.CallAddress(ctx, address, &protocol.Inspect{})); err == nil {
				siblings[i] = sibling{label(address), reachableURL(address, stats.Dashboard)}
			}
		})
	}
	asking.Wait()
	return slices.DeleteFunc(siblings, func(s sibling) bool { return s.URL == "" })
}

// reachableURL returns where a browser finds the page that the member at address
// serves at listening, or "" if only that member's own machine can reach it.
func reachableURL(address, listening string) string {
	page, err := url.Parse(listening)
	if err != nil || page.Scheme != "http" && page.Scheme != "https" || rpc.IsLoopback(page.Host) && !rpc.IsLoopback(address) {
		return ""
	}
	if rpc.IsWildcard(page.Host) {
		host, _, _ := net.SplitHostPort(address)
		page.Host = net.JoinHostPort(host, page.Port())
	}
	return page.Scheme + "://" + page.Host + "/"
}
