package up

import (
	"context"
	"net/http"

	"shardkv/internal/balance/dashboard"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// A page is the dashboard of one member of the controller.
type page struct {
	*dashboard.Dashboard
	address    string
	controller rpc.Handler
}

func (p *page) around(controller rpc.Handler) rpc.Handler {
	p.controller = controller
	return p.Middleware(controller)
}

func (p *page) leads(ctx context.Context) bool {
	vitals, err := protocol.Expect[*protocol.MemberStats](p.controller(ctx, &protocol.Inspect{}))
	return err == nil && vitals.Health.Leader == p.address
}

// Dashboard returns the page of whichever member leads the controller.
func (c *Cluster) Dashboard() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		shown := c.pages[0]
		for _, p := range c.pages {
			if p.leads(r.Context()) {
				shown = p
			}
		}
		shown.ServeHTTP(w, r)
	})
}
