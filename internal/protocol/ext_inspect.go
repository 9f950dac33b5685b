package protocol

func init() {
	register[Inspect](3, announcesVersion)
	register[MemberStats](4)
}

// Inspect asks any member, leader or not, for its own MemberStats.
type Inspect struct{}

func (*Inspect) fields(*codec) {}

// MemberStats are one member's figures.
type MemberStats struct {
	Name   string // a server's
	Health Health
	Config uint64 // the number of the configuration that it has

	Serving                bool // a server is not waiting for the controller's word
	Keys, Bytes, Evictions uint64
	Figures                Figures // not encoded, since only the process's own metrics use them

	Servers, Shards, OpenMoves, Losses uint64 // a controller's

	Dashboard string // the URL of a controller's page, if it has one
}

func (m *MemberStats) taggedFields(t *tags) { t.string(2, &m.Dashboard) }

func (m *MemberStats) fields(c *codec) {
	c.string(&m.Name)
	m.Health.fields(c)
	c.bool(&m.Serving)
	for _, figure := range []*uint64{&m.Config, &m.Keys, &m.Bytes, &m.Evictions, &m.Servers, &m.Shards, &m.OpenMoves, &m.Losses} {
		c.uint(figure)
	}
}
