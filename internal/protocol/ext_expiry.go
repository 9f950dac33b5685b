package protocol

import "shardkv/common"

// DeadlineColumn has a row for each key with a lifetime. The row's tag is the
// deadline, in nanoseconds since 1970.
const DeadlineColumn Column = 1

func init() { register[ExpireKeys](27, addedInVersion2) }

// ExpireKeys deletes those of the placed keys whose deadline is not after Now. A
// server gives it only to its own log.
type ExpireKeys struct {
	Now  uint64
	Keys []string
}

func (m *ExpireKeys) fields(c *codec) {
	c.uint(&m.Now)
	c.strings(&m.Keys)
}

// CheckLifetime refuses a lifetime whose deadline could overflow.
func CheckLifetime(nanoseconds uint64) error {
	if nanoseconds > uint64(common.MaxLifetime) {
		return Refuse(Invalid, "the lifetime is over the limit of 100 years")
	}
	return nil
}
