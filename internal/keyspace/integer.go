package keyspace

import (
	"strconv"
	"strings"
)

// ParseInteger reads a value as a counter. Like Redis, it accepts a number only
// in the way that the number prints: not "+1", "01", " 1" or "-0".
func ParseInteger(text string) (int64, bool) {
	// A value may have megabytes, and strconv would copy them all into its error.
	if len(text) > len("-9223372036854775808") {
		return 0, false
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, false
	}
	first := strings.TrimPrefix(text, "-")[0]
	if text != "0" && (first == '0' || first == '+') {
		return 0, false
	}
	return n, true
}
