package protocol

func init() { register[Evict](26) }

// Evict deletes those of a cache's keys that still have the given tags. A server
// gives it only to its own log.
type Evict struct {
	Rows     []Row
	Capacity uint64 // unless it is 0, the capacity that the server keeps from now on
}

func (m *Evict) taggedFields(t *tags) { t.uint(2, &m.Capacity) }

func (m *Evict) fields(c *codec) { list(c, &m.Rows, (*Row).fields) }
