package edit

import (
	"math"
	"strings"
	"time"

	"shardkv/common"
	"shardkv/internal/gateway/reply"
	"shardkv/internal/keyspace"
)

// A timeUnit is the option of SET that gives a time in that way: "ex" for seconds
// from now, "px" for milliseconds, and "exat" and "pxat" for the same since 1970.
type timeUnit string

func (u timeUnit) isFromNow() bool { return u == "ex" || u == "px" }

func (u timeUnit) milliseconds() int64 {
	if u == "ex" || u == "exat" {
		return 1000
	}
	return 1
}

// A deadline is in milliseconds since 1970.
type deadline struct {
	at        int64
	isFromNow bool
}

func (c call) deadline(unit timeUnit, text string) (deadline, reply.Value) {
	amount, ok := keyspace.ParseInteger(text)
	if !ok {
		return deadline{}, NotInteger()
	}
	from, scale := int64(0), unit.milliseconds()
	if unit.isFromNow() {
		from = c.nowMilli()
	}
	if amount > (math.MaxInt64-from)/scale || amount < math.MinInt64/scale {
		return deadline{}, c.invalidTime()
	}
	at := from + amount*scale
	if at > c.nowMilli()+common.MaxLifetime.Milliseconds() {
		return deadline{}, reply.Error(c.invalidTime().Text + "; a lifetime is limited to 100 years")
	}
	return deadline{at, unit.isFromNow()}, reply.Value{}
}

// positiveDeadline is for SET and its kin, which unlike EXPIRE take no amount below 1.
func (c call) positiveDeadline(unit timeUnit, text string) (deadline, reply.Value) {
	if amount, ok := keyspace.ParseInteger(text); ok && amount <= 0 {
		return deadline{}, c.invalidTime()
	}
	return c.deadline(unit, text)
}

func (c call) invalidTime() reply.Value {
	return reply.Failure("invalid expire time in '%s' command", c.Name)
}

// expireAt deletes the key if that time has come.
func (v *Value) expireAt(when deadline, c call) {
	if when.at <= c.nowMilli() {
		v.Delete()
		return
	}
	v.Deadline, v.IsFromNow, v.Changed = when.at*int64(time.Millisecond), when.isFromNow, true
	if when.isFromNow {
		// Without the fraction, a lock could go before its holder expects it to.
		v.Deadline += c.now % int64(time.Millisecond)
	}
}

func (v *Value) deadlineMilli() int64 { return v.Deadline / int64(time.Millisecond) }

func expire(unit timeUnit) func(*Value, call) reply.Value {
	return func(v *Value, c call) reply.Value {
		only := map[string]bool{}
		for _, option := range c.Args[1:] {
			lower := strings.ToLower(option)
			if lower != "nx" && lower != "xx" && lower != "gt" && lower != "lt" {
				return reply.Failure("Unsupported option %.128s", option)
			}
			only[lower] = true
		}
		if only["nx"] && len(only) > 1 {
			return reply.Failure("NX and XX, GT or LT options at the same time are not compatible")
		}
		if only["gt"] && only["lt"] {
			return reply.Failure("GT and LT options at the same time are not compatible")
		}
		when, problem := c.deadline(unit, c.Args[0])
		if problem.IsError() {
			return problem
		}

		hasOne, old := v.Deadline != 0, v.deadlineMilli()
		if !hasOne {
			old = math.MaxInt64
		}
		forbidden := (only["nx"] && hasOne) || (only["xx"] && !hasOne) || (only["gt"] && when.at <= old) || (only["lt"] && when.at >= old)
		if !v.Exists || forbidden {
			return reply.Integer(0)
		}
		v.expireAt(when, c)
		return reply.Integer(1)
	}
}

func persist(v *Value, _ call) reply.Value {
	hadOne := v.Deadline != 0
	if hadOne {
		v.Replace(v.Text)
	}
	return reply.OneIf(hadOne)
}

func timeLeft(unit timeUnit) func(*Value, call) reply.Value {
	return func(v *Value, c call) reply.Value {
		switch {
		case !v.Exists:
			return reply.Integer(-2)
		case v.Deadline == 0:
			return reply.Integer(-1)
		}
		left, scale := v.deadlineMilli(), unit.milliseconds()
		if unit.isFromNow() {
			left = max(0, left-c.nowMilli())
		}
		return reply.Integer((left + scale/2) / scale)
	}
}
