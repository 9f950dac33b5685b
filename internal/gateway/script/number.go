// This file converts between numbers and text as Lua 5.1 does, which is by the rules
// of C. It also reads the arguments of library functions, which need those rules.

package script

import (
	"errors"
	"math"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// The significant digits that Lua prints, and that Redis prints to lose nothing.
const (
	luaDigits   = 14
	exactDigits = 17
)

// maxNumberBytes bounds the text of a number, which strconv copies into its errors.
const maxNumberBytes = 1024

const spaces = " \t\n\v\f\r"

// formatNumber is C's "%.*g".
func formatNumber(n float64, digits int) string {
	switch {
	case n != 0 && math.Abs(n) < 1e14 && n == math.Trunc(n):
		return strconv.FormatInt(int64(n), 10)
	case isFinite(n):
		return strconv.FormatFloat(n, 'g', digits, 64)
	}
	text := "inf"
	if math.IsNaN(n) {
		text = "nan"
	}
	if math.Signbit(n) {
		return "-" + text
	}
	return text
}

func isFinite(n float64) bool { return !math.IsInf(n, 0) && !math.IsNaN(n) }

// parseNumber is C's strtod, for a whole string with optional spaces around it.
func parseNumber(text string) (float64, bool) {
	text = strings.Trim(text, spaces)
	if len(text) > maxNumberBytes || strings.Contains(text, "_") {
		return 0, false
	}
	// Go insists on an exponent in a hexadecimal number.
	if strings.ContainsAny(text, "xX") && !strings.ContainsAny(text, "pP") {
		text += "p0"
	}
	n, err := strconv.ParseFloat(text, 64)
	return n, err == nil || errors.Is(err, strconv.ErrRange)
}

// truncate is C's cast to a 64-bit integer, with x86's answer for a number that does
// not fit. Go leaves that case to the processor.
func truncate(n float64) int64 {
	if math.Abs(n) < 1<<63 {
		return int64(n)
	}
	return math.MinInt64
}

func toNumber(value lua.LValue) (float64, bool) {
	switch value := value.(type) {
	case lua.LNumber:
		return float64(value), true
	case lua.LString:
		return parseNumber(string(value))
	}
	return 0, false
}

func toText(value lua.LValue) (string, bool) {
	switch value := value.(type) {
	case lua.LString:
		return string(value), true
	case lua.LNumber:
		return formatNumber(float64(value), luaDigits), true
	}
	return "", false
}

func checkNumber(L *lua.LState, i int) float64 {
	n, ok := toNumber(L.Get(i))
	if !ok {
		L.TypeError(i, lua.LTNumber)
	}
	return n
}

// checkInt keeps its result within 32 bits, so that sums of positions cannot overflow.
func checkInt(L *lua.LState, i int) int {
	return int(min(max(truncate(checkNumber(L, i)), math.MinInt32), math.MaxInt32))
}

func optionalInt(L *lua.LState, i, otherwise int) int {
	if L.Get(i) == lua.LNil {
		return otherwise
	}
	return checkInt(L, i)
}

func checkText(L *lua.LState, i int) string {
	text, ok := toText(L.Get(i))
	if !ok {
		L.TypeError(i, lua.LTString)
	}
	return text
}
