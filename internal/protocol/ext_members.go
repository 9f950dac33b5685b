package protocol

// These are the messages that change a group's members, and that tell others of it.

func init() {
	register[AddMember](86, addedInVersion2)
	register[RemoveMember](87, addedInVersion2)
	register[WatchMembers](88, addedInVersion2)
	register[MemberList](89, addedInVersion2)
}

func (*AddMember) forLog()    {}
func (*RemoveMember) forLog() {}
func (*WatchMembers) forLog() {}

// AddMember asks a leader to take one more member. The reply is Done once that
// member is a learner.
type AddMember struct {
	New Member
	Old string // the address of a dead member to remove first, if any
}

func (m *AddMember) fields(c *codec) { m.New.fields(c); c.string(&m.Old) }

// RemoveMember asks a leader to take a member out. Without an ID it changes
// nothing, and the reply is a MemberInfo with the ID of the member at Address. With
// the ID, the reply is Done. So a late copy cannot remove a newer member at that address.
type RemoveMember struct{ Member Member }

func (m *RemoveMember) fields(c *codec) { m.Member.fields(c) }

// WatchMembers asks a leader for a MemberList other than Seen. After a quiet
// spell the reply may be Seen again.
type WatchMembers struct{ Seen []string }

func (m *WatchMembers) fields(c *codec) { c.strings(&m.Seen) }

// A MemberList has the addresses of the controller's members, in byte order. As a
// logged command, it makes a server remember them.
type MemberList struct {
	Cluster   uint64
	Addresses []string
}

func (m *MemberList) fields(c *codec) { c.uint(&m.Cluster); c.strings(&m.Addresses) }
