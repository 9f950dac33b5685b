package protocol

func init() { register[FirstKey](34, addedInVersion2) }

// FirstKey tells the controller that a server in memory is about to store its
// first key. The reply is Done.
type FirstKey struct{ Server Group }

func (m *FirstKey) fields(c *codec) { m.Server.fields(c) }
