package main

import "shardkv/internal/ext/metrics"

// serveHTTP opens the port of --http, and changes o so that the server is watched.
func (o *options) serveHTTP() (url string, stop func(), err error) {
	if o.http == "" {
		return "", func() {}, nil
	}
	listener, url, err := o.security.ListenHTTP(o.http)
	if err != nil {
		return "", nil, err
	}
	member := metrics.NewMember(metrics.Server)
	o.Around, o.Logger = member.Around, member.Watch(o.Logger)
	return url, metrics.Serve(listener, member.Routes(), o.Logger), nil
}
