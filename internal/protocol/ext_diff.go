package protocol

func init() { register[ConfigChanges](48, addedInVersion2) }

// ConfigChanges answers a Query that AcceptsChanges, in place of the whole Config.
type ConfigChanges struct {
	Steps []ConfigStep // from the config that the sender has, to the current one
	// Config is the current one, without its three lists.
	Config Config
}

func (m *ConfigChanges) fields(c *codec) {
	list(c, &m.Steps, (*ConfigStep).fields)
	m.Config.fields(c)
}

func (m *ConfigChanges) taggedFields(t *tags) { m.Config.taggedFields(t) }

// A ConfigStep turns the lists of one config into those of a later one.
type ConfigStep struct {
	// Groups take the place of all the groups but so many at the start and at the end.
	Groups              []Group
	KeptFirst, KeptLast uint64
	Shards, Holdings    SpanChanges
}

func (s *ConfigStep) fields(c *codec) {
	list(c, &s.Groups, (*Group).fields)
	c.uint(&s.KeptFirst)
	c.uint(&s.KeptLast)
	s.Shards.fields(c)
	s.Holdings.fields(c)
}

// SpanChanges are the changes to a list of spans. Both fields are in order.
type SpanChanges struct {
	Dropped []string    // the start of each span that is gone
	Added   []GroupSpan // by the later config's groups
}

func (s *SpanChanges) fields(c *codec) {
	c.strings(&s.Dropped)
	list(c, &s.Added, (*GroupSpan).fields)
}
