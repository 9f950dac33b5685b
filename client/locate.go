package client

// Locate names the server that a call on key would try first, or returns "" if
// the client knows of none. It asks nobody, so the answer may be out of date. It
// is for gathering keys into batches that each depend on one server.
func (c *ShardKvClient) Locate(key string) string {
	known := c.routes.Load()
	if server, ok := known.servers.At(known.config.Placement.Place(key)); ok {
		return server.Name
	}
	return ""
}
