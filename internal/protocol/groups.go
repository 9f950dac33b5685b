package protocol

// A LogRequest is answered by a program's log, not by its state machine.
type LogRequest interface {
	Message
	forLog()
}

func (*Watch) forLog()         {}
func (*Hello) forLog()         {}
func (*RaftBatch) forLog()     {}
func (*FetchSnapshot) forLog() {}
func (*Replace) forLog()       {}

// A Role is a member's part in its group.
type Role uint8

// The roles. No member says Unreachable of itself.
const (
	Unreachable Role = iota
	Follower
	Candidate
	Leader
)

func (r Role) String() string {
	return [...]string{"unreachable", "follower", "candidate", "leader"}[r]
}

// An Event is what a member publishes about itself.
type Event struct {
	Term     uint64
	Role     Role
	Leader   string // its address, if known
	ReadOnly bool   // this member takes no writes
}

func (m *Event) fields(c *codec) {
	c.uint(&m.Term)
	enum(c, &m.Role, Leader)
	c.string(&m.Leader)
	c.bool(&m.ReadOnly)
}

// Watch waits for an Event other than Seen. A subscription is one Watch after
// another; after a quiet spell the reply may be Seen again.
type Watch struct{ Seen Event }

func (m *Watch) fields(c *codec) { m.Seen.fields(c) }

// Health is a group as its leader sees it.
type Health struct {
	Term    uint64
	Leader  string
	Members []MemberHealth // in byte order
}

func (h *Health) fields(c *codec) {
	c.uint(&h.Term)
	c.string(&h.Leader)
	list(c, &h.Members, (*MemberHealth).fields)
}

// Unheard is the Health of a group that does not answer.
func Unheard(group Group) (health Health) {
	for _, address := range group.Members {
		health.Members = append(health.Members, MemberHealth{Address: address})
	}
	return health
}

// Addresses returns every member's address.
func (h Health) Addresses() []string {
	addresses := make([]string, len(h.Members))
	for i, member := range h.Members {
		addresses[i] = member.Address
	}
	return addresses
}

// MemberHealth is one member of a Health.
type MemberHealth struct {
	Address string
	Up      bool
	Lag     uint64 // log entries behind the leader
}

func (m *MemberHealth) fields(c *codec) { c.string(&m.Address); c.bool(&m.Up); c.uint(&m.Lag) }

// A Member is a voter in a group. Its ID belongs to one data directory.
type Member struct {
	ID      uint64
	Address string
}

func (s *Member) fields(c *codec) { c.uint(&s.ID); c.string(&s.Address) }

// A Roster is who is in a group, and who was.
type Roster struct {
	Members []Member
	Removed []uint64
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
}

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

// Replace asks a leader to seat a new member in place of a dead one.
type Replace struct {
	Old string // its address
	New Member
}

func (m *Replace) fields(c *codec) { c.string(&m.Old); m.New.fields(c) }
