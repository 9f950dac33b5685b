// This file has Lua's math library, and the bit library that Redis adds.

package script

import (
	"fmt"
	"math"
	"math/bits"

	lua "github.com/yuin/gopher-lua"
)

func (m *machine) mathTable() *lua.LTable {
	const radiansPerDegree = math.Pi / 180
	table := m.newLibrary(library{
		"abs": unary(math.Abs), "ceil": unary(math.Ceil), "floor": unary(math.Floor),
		"sqrt": unary(math.Sqrt), "exp": unary(math.Exp), "log": unary(math.Log), "log10": unary(log10),
		"sin": unary(math.Sin), "cos": unary(math.Cos), "tan": unary(math.Tan),
		"asin": unary(math.Asin), "acos": unary(math.Acos), "atan": unary(math.Atan),
		"sinh": unary(math.Sinh), "cosh": unary(math.Cosh), "tanh": unary(math.Tanh),
		"atan2": binary(math.Atan2), "pow": binary(math.Pow), "fmod": binary(math.Mod), "mod": binary(math.Mod),

		"deg":   unary(func(x float64) float64 { return x / radiansPerDegree }),
		"rad":   unary(func(x float64) float64 { return x * radiansPerDegree }),
		"ldexp": binary(func(x, e float64) float64 { return math.Ldexp(x, int(int32(truncate(e)))) }),
		"max":   extreme(func(x, best float64) bool { return x > best }),
		"min":   extreme(func(x, best float64) bool { return x < best }),
		"modf": func(L *lua.LState) int {
			whole, fraction := math.Modf(checkNumber(L, 1))
			return push(L, lua.LNumber(whole), lua.LNumber(fraction))
		},
		"frexp": func(L *lua.LState) int {
			fraction, exponent := math.Frexp(checkNumber(L, 1))
			return push(L, lua.LNumber(fraction), lua.LNumber(exponent))
		},
		"random": m.mathRandom,
		"randomseed": func(L *lua.LState) int {
			m.seed(uint32(truncate(checkNumber(L, 1))))
			return 0
		},
	})
	table.RawSetString("pi", lua.LNumber(math.Pi))
	table.RawSetString("huge", lua.LNumber(math.Inf(1)))
	return table
}

func unary(f func(float64) float64) lua.LGFunction {
	return func(L *lua.LState) int { return push(L, lua.LNumber(f(checkNumber(L, 1)))) }
}

func binary(f func(a, b float64) float64) lua.LGFunction {
	return func(L *lua.LState) int { return push(L, lua.LNumber(f(checkNumber(L, 1), checkNumber(L, 2)))) }
}

func extreme(better func(x, best float64) bool) lua.LGFunction {
	return func(L *lua.LState) int {
		best := checkNumber(L, 1)
		for i := 2; i <= L.GetTop(); i++ {
			if x := checkNumber(L, i); better(x, best) {
				best = x
			}
		}
		return push(L, lua.LNumber(best))
	}
}

// log10 is exact for powers of ten, as C's is. Go's math.Log10(1000) is below 3.
func log10(x float64) float64 {
	result := math.Log10(x)
	if whole := math.Round(result); isFinite(whole) && math.Pow10(int(whole)) == x {
		return whole
	}
	return result
}

// seed and mathRandom are POSIX's srand48 and lrand48, which Redis uses.
func (m *machine) seed(n uint32) { m.randomBits = uint64(n)<<16 | 0x330e }

func (m *machine) mathRandom(L *lua.LState) int {
	m.randomBits = (m.randomBits*0x5deece66d + 0xb) % (1 << 48)
	fraction := float64((m.randomBits>>17)%math.MaxInt32) / math.MaxInt32
	count := L.GetTop()
	if count == 0 {
		return push(L, lua.LNumber(fraction))
	}
	if count > 2 {
		return fail(L, "wrong number of arguments")
	}
	low, high := 1, checkInt(L, count)
	if count == 2 {
		low = checkInt(L, 1)
	}
	if low > high {
		L.ArgError(count, "interval is empty")
	}
	return push(L, lua.LNumber(math.Floor(fraction*float64(high-low+1))+float64(low)))
}

func bitLibrary() library {
	return library{
		"tobit":   bitUnary(func(a uint32) uint32 { return a }),
		"bnot":    bitUnary(func(a uint32) uint32 { return ^a }),
		"bswap":   bitUnary(bits.ReverseBytes32),
		"band":    bitFold(func(a, b uint32) uint32 { return a & b }),
		"bor":     bitFold(func(a, b uint32) uint32 { return a | b }),
		"bxor":    bitFold(func(a, b uint32) uint32 { return a ^ b }),
		"lshift":  bitShift(func(a uint32, n int) uint32 { return a << n }),
		"rshift":  bitShift(func(a uint32, n int) uint32 { return a >> n }),
		"arshift": bitShift(func(a uint32, n int) uint32 { return uint32(int32(a) >> n) }),
		"rol":     bitShift(bits.RotateLeft32),
		"ror":     bitShift(func(a uint32, n int) uint32 { return bits.RotateLeft32(a, -n) }),
		"tohex":   bitToHex,
	}
}

// checkBits rounds an argument, and keeps its low 32 bits.
func checkBits(L *lua.LState, i int) uint32 {
	return uint32(truncate(math.RoundToEven(checkNumber(L, i))))
}

// pushBits returns a result, which the bit library always treats as signed.
func pushBits(L *lua.LState, a uint32) int { return push(L, lua.LNumber(int32(a))) }

func bitUnary(f func(uint32) uint32) lua.LGFunction {
	return func(L *lua.LState) int { return pushBits(L, f(checkBits(L, 1))) }
}

func bitShift(f func(a uint32, n int) uint32) lua.LGFunction {
	return func(L *lua.LState) int { return pushBits(L, f(checkBits(L, 1), int(checkBits(L, 2)%32))) }
}

func bitFold(f func(a, b uint32) uint32) lua.LGFunction {
	return func(L *lua.LState) int {
		result := checkBits(L, 1)
		for i := 2; i <= L.GetTop(); i++ {
			result = f(result, checkBits(L, i))
		}
		return pushBits(L, result)
	}
}

func bitToHex(L *lua.LState) int {
	format, digits := "%08x", optionalInt(L, 2, 8)
	if digits < 0 {
		format, digits = "%08X", -digits
	}
	text := fmt.Sprintf(format, checkBits(L, 1))
	return push(L, lua.LString(text[len(text)-min(digits, len(text)):]))
}
