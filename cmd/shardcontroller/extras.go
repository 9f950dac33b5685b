package main

import (
	"shardkv/internal/balance/balancer"
	"shardkv/internal/balance/dashboard"
	"shardkv/internal/ext/metrics"
	"shardkv/internal/rpc"
)

// addExtras puts the balancer around the controller, and with --http the
// metrics and the dashboard.
func (o *options) addExtras() (url string, stop func(), err error) {
	o.balancing.Logger = o.Logger
	b := balancer.Start(o.balancing)
	if o.Around = b.Middleware; o.http == "" {
		return "", b.Close, nil
	}
	listener, url, err := o.security.ListenHTTP(o.http)
	if err != nil {
		b.Close()
		return "", nil, err
	}
	member, page := metrics.NewMember(metrics.Controller), dashboard.Of(b, o.http)
	o.Around, o.Logger = rpc.Chain(member.Around, page.Middleware, b.Middleware), member.Watch(o.Logger)
	routes := member.Routes()
	routes.Handle("/", page)
	stopHTTP := metrics.Serve(listener, routes, o.Logger)
	return url, func() { stopHTTP(); b.Close() }, nil
}
