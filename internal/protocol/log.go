package protocol

// A LogRequest is answered by a program's log, not by its state machine.
type LogRequest interface {
	Message
	forLog()
}

func (*Watch) forLog() {}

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
	// FilesDeleted says why the member is ReadOnly. Of all messages, only a Poll carries it.
	FilesDeleted bool
}

func (h *Health) fields(c *codec) {
	c.uint(&h.Term)
	c.string(&h.Leader)
	list(c, &h.Members, (*MemberHealth).fields)
}

// ReadOnly reports whether the leader's disk has failed. Only a lone member goes
// on leading after that, and it says so by listing itself as not up.
func (h Health) ReadOnly() bool {
	return len(h.Members) == 1 && h.Leader != "" && !h.Members[0].Up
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
