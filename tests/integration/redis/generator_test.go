package redis

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"shardkv/internal/gateway/script"
)

// A generator makes commands on few keys, so that they often meet.
type generator struct{ *rand.Rand }

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

// In a form, each of these words stands for a random one of its kind.
func (g generator) word(kind string) string {
	switch kind {
	case "key":
		return g.pick(fewKeys...)
	case "value":
		if g.IntN(2) == 0 {
			return strconv.Itoa(g.IntN(200) - 100)
		}
		return g.pick("", "0", "-0", "+1", "007", " 1", "1.5", "text", "\r\n+OK\r\n", "\x00\xfe", "\xff\xff",
			"9223372036854775807", "-9223372036854775808", "9223372036854775808", strings.Repeat("long", 50))
	case "float":
		return g.pick("0.1", "0.2", "-.5", "3.", "1e3", "-1E-20", "17179869184.5", "0x1.8p1", "0x10", "1e4932", "1e5000", "inf", "-Infinity", "nan", "", " 1", "1 ", "1_0", "0b1", "08")
	case "index":
		if g.IntN(20) == 0 {
			return g.pick("x", "", "-9223372036854775808", "1.0")
		}
		return strconv.Itoa(g.IntN(60) - 20)
	case "bit":
		return g.pick("0", "1", "0", "1", "0", "1", "2", "x")
	case "unit":
		return g.pick("BIT", "byte")
	case "type":
		return g.pick("u1", "u4", "u8", "u63", "i1", "i5", "i8", "i16", "i63", "i64", "i64", "u64", "i0", "8", "x8")
	case "operand": // Near the lowest integer, Redis's own check for an overflow overflows.
		return g.pick("0", "7", "-1", "-200", "300", "9223372036854775807", "-4000000000", "x")
	case "offset":
		return g.pick("0", "3", "7", "8", "70", "#0", "#1", "#3", "-1", "#x", "4294967296")
	case "overflow":
		return g.pick("WRAP", "sat", "SAT", "fail", "FAIL", "never")
	case "operator":
		return g.pick("AND", "or", "XOR", "NOT", "NAND")
	case "option":
		return g.pick("NX", "XX", "GET", "nx", "xx", "get", "KEEPTTL", "PERSIST", "NEVER")
	case "when":
		return g.pick("NX", "XX", "GT", "lt", "GT", "LT", "NEVER")
	case "second", "millisecond":
		// Both sides must give the same answer whenever they are asked, so a date is long past or far off.
		future := time.Now().AddDate(1, 0, g.IntN(3)).Truncate(time.Hour).Unix()
		if kind == "millisecond" {
			future = future*1000 + 250*g.Int64N(4)
		}
		return g.pick(strconv.FormatInt(future, 10), strconv.FormatInt(future, 10), strconv.FormatInt(future, 10), "1", "0", "-1", "x", "-9223372036854775808")
	case "lifetime":
		return g.pick("100000", "2000000", "0", "-5", "x", "9223372036854775807")
	case "source":
		return g.pick(scripts...)
	case "sha":
		return script.SHA(g.pick(scripts...))
	}
	return kind
}

var fewKeys = []string{"a", "A", "count", "n", "zebra", "with space", "\x00\xff\r\n", "日本"}

var scripts = []string{
	"return redis.call('get', KEYS[1])",
	"redis.call('set', KEYS[1], ARGV[1]) return redis.call('incr', KEYS[2])",
	"return {redis.pcall('incrby', KEYS[1], ARGV[1]), redis.call('mget', KEYS[1], KEYS[2], 'n')}",
	"if redis.call('get', KEYS[1]) == ARGV[1] then return redis.call('del', KEYS[1]) end return redis.call('setnx', KEYS[1], ARGV[1])",
}

// These may be sent alone, or inside MULTI.
var forms = []string{
	"GET key", "GET key", "SET key value", "SET key value", "SET key value", "SET key value option", "SET key value option option",
	"SET key value option option option", "SET key value EXAT second", "SET key value option PXAT millisecond option",
	"SET key value EXAT second EXAT second", "SET key value EXAT second PXAT millisecond", "SET key value EX", "SETNX key value",
	"GETSET key value", "GETDEL key", "GETEX key", "GETEX key option", "GETEX key EXAT second", "GETEX key PXAT millisecond",
	"APPEND key value", "STRLEN key", "TYPE key", "GETRANGE key index index", "SUBSTR key index index", "SETRANGE key index value",
	"INCR key", "DECR key", "INCRBY key value", "DECRBY key value", "INCRBYFLOAT key float", "INCRBYFLOAT key value",
	"GETBIT key index", "SETBIT key index bit", "BITCOUNT key", "BITCOUNT key index", "BITCOUNT key index index", "BITCOUNT key index index unit",
	"BITPOS key bit", "BITPOS key bit index", "BITPOS key bit index index", "BITPOS key bit index index unit", "BITPOS key 1 0 -1 WORD", "BITCOUNT key 0 -1 WORD",
	"BITOP operator key key", "BITOP operator key key key key", "BITFIELD key", "BITFIELD key GET type offset",
	"BITFIELD key SET type offset value GET u8 0", "BITFIELD key OVERFLOW overflow INCRBY type offset value", "BITFIELD key OVERFLOW overflow SET type offset operand",
	"BITFIELD key INCRBY type offset", "BITFIELD_RO key GET type offset", "BITFIELD_RO key SET u8 0 1",
	"EXPIREAT key second", "EXPIREAT key second when", "PEXPIREAT key millisecond when", "PEXPIREAT key millisecond when when", "EXPIRE key -1 when",
	"PERSIST key", "EXPIRETIME key", "PEXPIRETIME key", "PEXPIRETIME key", "TTL missing", "PTTL missing",
	"DEL key", "DEL key key key", "UNLINK key key", "EXISTS key", "EXISTS key key key", "TOUCH key key",
	"MGET key", "MGET key key key key", "MSET key value", "MSET key value key value key value", "MSET key value key", "MSETNX key value key value", "MSETNX key value key",
	"RENAME key key", "RENAMENX key key", "COPY key key", "COPY key key REPLACE", "COPY key key DB 0 REPLACE", "COPY key key DB 99", "COPY key key DB",
	"EVAL source 2 key key value", "EVALSHA sha 2 key key value", "EVAL_RO source 2 key key value", "EVAL source 9 key", "EVALSHA x -1", "EVAL source -1",
	"SCRIPT EXISTS sha x", "PING", "PING value", "PING value value", "ECHO value", "SELECT 0", "SELECT 99", "SELECT x", "CLIENT GETNAME", "UNWATCH",
}

// These are mistakes inside MULTI, or do not belong there.
var otherForms = []string{
	"WATCH key", "WATCH key key", "EXEC", "DISCARD", "GET", "get key key", "SET key", "Incr key value", "DBSIZE key", "DEL", "EXEC key",
}

var formsOutsideMulti = []string{
	"DBSIZE", "HELLO 4", "HELLO x", "CLIENT SETNAME value", "SCRIPT LOAD source", "SCRIPT FLUSH", "KEYS z*", "WATCH key", "WATCH key key",
}

// requests returns one command, or a MULTI block.
func (g generator) requests() []string {
	var chosen []string
	switch n := g.IntN(100); {
	case n < 75:
		chosen = []string{g.pick(forms...)}
	case n < 78:
		chosen = []string{g.pick(otherForms...)}
	case n < 85:
		chosen = []string{g.pick(formsOutsideMulti...)}
	case n < 88:
		// Inside a block no time passes, and the lifetime is gone before anything can show it.
		chosen = []string{"MULTI", "PERSIST n", g.pick("SET n value EX lifetime", "SET n value PX lifetime GET", "SETEX n lifetime value", "PSETEX n lifetime value",
			"GETEX n EX lifetime", "GETEX n PX lifetime", "EXPIRE n lifetime when", "PEXPIRE n lifetime"), "TTL n", "PERSIST n", "EXEC"}
	default:
		chosen = []string{"MULTI"}
		for range g.IntN(8) {
			form := g.pick(forms...)
			if g.IntN(20) == 0 {
				form = g.pick(otherForms...)
			}
			chosen = append(chosen, form)
		}
		chosen = append(chosen, g.pick("EXEC", "EXEC", "EXEC", "EXEC", "DISCARD"))
		if strings.Contains(strings.Join(chosen, ""), "source") {
			chosen = append(chosen, "SCRIPT FLUSH") // We remember a block's scripts even if WATCH stops it.
		}
	}
	for i, form := range chosen {
		words := strings.Fields(form)
		for j := range words {
			words[j] = g.word(words[j])
			// Redis keeps a key that is set with a past date for a moment, in which DBSIZE counts it.
			if j > 3 && words[0] == "SET" && words[j] == "1" {
				words[j] = "0"
			}
		}
		chosen[i] = encode(words...)
	}
	return chosen
}
