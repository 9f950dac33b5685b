package protocol

// These are the messages that pass between the members of a Raft group.

func init() {
	register[Hello](102, announcesVersion)
	register[MemberInfo](103)
	register[RaftBatch](104, answeredAtOnce)
	register[FetchSnapshot](105, announcesVersion)
	register[SnapshotPiece](106)
	register[Replace](107)
	register[SnapshotHeader](120)
}

func (*Hello) forLog()         {}
func (*RaftBatch) forLog()     {}
func (*FetchSnapshot) forLog() {}
func (*Replace) forLog()       {}

// A Member is one process of a group. Its ID belongs to one data directory.
type Member struct {
	ID      uint64
	Address string
}

func (s *Member) fields(c *codec) { c.uint(&s.ID); c.string(&s.Address) }

// A Roster is who is in a group, and who was.
type Roster struct {
	Members []Member // those that vote
	Removed []uint64
	// Learners get the log, but do not vote yet. Of all messages, only a SnapshotHeader carries them.
	Learners []Member
}

func (r *Roster) fields(c *codec) { list(c, &r.Members, (*Member).fields); c.uints(&r.Removed) }

// Hello asks a member who it is. The reply is its MemberInfo.
type Hello struct{}

func (*Hello) fields(*codec) {}

// A MemberInfo introduces a member.
type MemberInfo struct {
	Role, Name string
	ID         uint64
	Group      uint64   // 0 until it has heard of its group's founding
	Members    []string // as it was started
	Roster     Roster
	// Settings is what its group must agree on. A member of version 1 does not say.
	Settings string
}

func (m *MemberInfo) taggedFields(t *tags) { t.string(2, &m.Settings) }

func (m *MemberInfo) fields(c *codec) {
	c.string(&m.Role)
	c.string(&m.Name)
	c.uint(&m.ID)
	c.uint(&m.Group)
	c.strings(&m.Members)
	m.Roster.fields(c)
}

// RaftBatch carries Raft's own messages from one member to another.
type RaftBatch struct {
	Group    uint64
	From     Member
	To       uint64
	Messages []string
}

func (m *RaftBatch) fields(c *codec) {
	c.uint(&m.Group)
	m.From.fields(c)
	c.uint(&m.To)
	c.strings(&m.Messages)
}

// FetchSnapshot asks for the SnapshotPiece at an offset.
type FetchSnapshot struct{ Group, Index, Offset uint64 }

func (m *FetchSnapshot) fields(c *codec) { c.uint(&m.Group); c.uint(&m.Index); c.uint(&m.Offset) }

// A SnapshotPiece is some bytes of a snapshot, or none at its end.
type SnapshotPiece struct{ Data string }

func (m *SnapshotPiece) fields(c *codec) { c.string(&m.Data) }

// Replace asks a leader to put a new member in place of a dead one.
type Replace struct {
	Old string // its address
	New Member
}

func (m *Replace) fields(c *codec) { c.string(&m.Old); m.New.fields(c) }

// SnapshotHeader is a snapshot's first record, and Done its last.
type SnapshotHeader struct {
	Index, Term uint64
	Roster      Roster
}

func (m *SnapshotHeader) taggedFields(t *tags) {
	var addresses []string
	for _, learner := range m.Roster.Learners {
		addresses = append(addresses, learner.Address)
	}
	t.strings(2, &addresses)
	if t.reading {
		for _, address := range addresses {
			m.Roster.Learners = append(m.Roster.Learners, Member{Address: address})
		}
	}
	if len(addresses) > 0 {
		t.packed(3, len(addresses), func(i int) *uint64 { return &m.Roster.Learners[i].ID })
	}
}

func (m *SnapshotHeader) fields(c *codec) { c.uint(&m.Index); c.uint(&m.Term); m.Roster.fields(c) }
