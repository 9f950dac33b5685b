package protocol

func init() { register[Evict](26) }

// Evict deletes those of a cache's keys that still have the given tags. A server
// gives it only to its own log.
type Evict struct{ Rows []Row }

func (m *Evict) fields(c *codec) { list(c, &m.Rows, (*Row).fields) }
