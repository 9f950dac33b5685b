package edit

import (
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"shardkv/internal/gateway/reply"
	"shardkv/internal/keyspace"
)

// Delta returns what an INCR, DECR, INCRBY or DECRBY adds, or else an error.
func Delta(name string, args []string) (delta int64, problem reply.Value) {
	delta = 1
	if len(args) > 0 {
		var ok bool
		if delta, ok = keyspace.ParseInteger(args[0]); !ok {
			return 0, NotInteger()
		}
	}
	if strings.HasPrefix(name, "incr") {
		return delta, problem
	}
	if delta == math.MinInt64 {
		return 0, reply.Failure("decrement would overflow")
	}
	return -delta, problem
}

func increment(v *Value, c call) reply.Value {
	delta, problem := Delta(c.Name, c.Args)
	if problem.IsError() {
		return problem
	}
	old, ok := keyspace.ParseInteger(v.Text)
	if v.Exists && !ok {
		return NotInteger()
	}
	if (delta > 0 && old > math.MaxInt64-delta) || (delta < 0 && old < math.MinInt64-delta) {
		return Overflow()
	}
	v.Set(strconv.FormatInt(old+delta, 10))
	return reply.Integer(old + delta)
}

// Redis adds in C's long double, which on x86 has these bounds. With a float64,
// 0.1 and 0.2 would make 0.30000000000000004, where Redis says 0.3.
const (
	mantissaBits  = 64
	mostExponent  = 16384
	leastExponent = -16444
	maxFloatBytes = 5119
	floatDecimals = 17
)

func incrementFloat(v *Value, c call) reply.Value {
	sum := new(big.Float)
	if v.Exists {
		sum = parseFloat(v.Text)
	}
	delta := parseFloat(c.Value)
	if sum == nil || delta == nil {
		return reply.Failure("value is not a valid float")
	}
	if sum.IsInf() || delta.IsInf() || sum.Add(sum, delta).MantExp(nil) > mostExponent {
		return reply.Failure("increment would produce NaN or Infinity")
	}
	text := strings.TrimSuffix(strings.TrimRight(sum.Text('f', floatDecimals), "0"), ".")
	if text == "-0" {
		text = "0"
	}
	v.Set(text)
	return reply.Bulk(text)
}

// floatSyntax is what C's strtold reads, but for NaN.
var floatSyntax = regexp.MustCompile(`^[-+]?(inf(inity)?|(\d+\.?\d*|\.\d+)(e[-+]?\d{1,6})?|0x([\da-f]+\.?[\da-f]*|\.[\da-f]+)(p[-+]?\d{1,6})?)$`)

// parseFloat returns nil for anything but a number that a long double can hold.
func parseFloat(text string) *big.Float {
	if len(text) > maxFloatBytes {
		return nil
	}
	text = strings.ToLower(text)
	if !floatSyntax.MatchString(text) {
		return nil
	}
	f, _, err := big.ParseFloat(strings.TrimSuffix(text, "inity"), 0, mantissaBits, big.ToNearestEven)
	if err != nil || f.MantExp(nil) > mostExponent || f.MantExp(nil) < leastExponent {
		return nil
	}
	return f
}
