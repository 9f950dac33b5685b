package protocol

import (
	"errors"
	"fmt"
	"strings"

	"shardkv/common"
)

// Done is the reply that has nothing to add. As a request, it asks who the peer
// is, and which version it speaks.
type Done struct{}

func (*Done) fields(*codec) {}

// An Introduction is the reply to Done.
type Introduction struct {
	Cluster        uint64 // 0 until the process is in one
	Durable        bool
	ClusterVersion uint64
	// Founder is the address of the process whose restart would begin a new cluster:
	// a server's controller, or the server if it stands alone. Only a server in memory gives it.
	Founder string
}

func (*Introduction) fields(*codec) {}

func (m *Introduction) taggedFields(t *tags) {
	t.uint(2, &m.Cluster)
	t.bool(3, &m.Durable)
	t.uint(4, &m.ClusterVersion)
	t.string(5, &m.Founder)
}

// A Code says why a request was refused. Except with Uncertain, the request
// changed nothing.
type Code uint8

// The reasons for a Refusal.
const (
	Invalid      Code = iota // asking again will not help
	NotHeld                  // the key is elsewhere: refresh the configuration
	Stale                    // the keys were grouped by an old configuration: refresh it
	Frozen                   // a move is in the way: ask again
	Busy                     // ask again
	NotLeader                // ask another member of the group
	Uncertain                // the command may yet be applied
	WrongCluster             // the two belong to different clusters, or groups
	RolledBack               // the controller has gone back in time
	ReadOnly                 // its disk has failed, or it has NoRoom
	Expelled                 // the cluster has given up on this server's data
	UseBulkLane              // ask on the connection for large values
)

// A Refusal is the reply to a request that failed.
type Refusal struct {
	Code   Code
	Reason string
	Config uint64 // the refuser's configuration number, where that matters
	Leader string // with NotLeader, the address to try, if known
}

func (m *Refusal) fields(c *codec) {
	enum(c, &m.Code, UseBulkLane)
	c.string(&m.Reason)
	c.uint(&m.Config)
	c.string(&m.Leader)
}

// Refuse returns a Refusal whose reason is a sentence for a person.
func Refuse(code Code, format string, args ...any) *Refusal {
	return &Refusal{Code: code, Reason: fmt.Sprintf(format, args...)}
}

func (m *Refusal) Error() string { return m.Reason }

// KeyIsLocked begins the reason of a Busy refusal for a call that has waited for a lock.
const KeyIsLocked = "a key is locked by a transaction"

// NoRoom begins the reason of a refusal for lack of room. There is no Code for that,
// because a client of version 1 could not read a new one.
const NoRoom = "no room: "

// Is makes a refusal a common.ErrInvalid or a common.ErrFull, if it is one.
func (m *Refusal) Is(target error) bool {
	if m.Code == Invalid {
		return target == common.ErrInvalid
	}
	return target == common.ErrFull && strings.HasPrefix(m.Reason, NoRoom)
}

// Refused reports whether err is a Refusal with the given code.
func Refused(err error, code Code) bool {
	refusal, ok := errors.AsType[*Refusal](err)
	return ok && refusal.Code == code
}

// Reply turns a handler's outcome into what is sent back.
func Reply(reply Message, err error) Message {
	if err == nil {
		return reply
	}
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal
	}
	return Refuse(Uncertain, "%v", err)
}

// Expect checks that a call succeeded with a reply of type R.
func Expect[R Message](reply Message, err error) (R, error) {
	expected, ok := reply.(R)
	if err == nil && !ok {
		err = fmt.Errorf("the peer answered with %T where %T was due", reply, expected)
	}
	return expected, err
}
