package datafile

import (
	"fmt"
	"strings"
	"time"

	"shardkv/common"
)

// expiresName is the member or column that has a deadline. A plain "expires" may be
// the user's own data.
const expiresName = "shardkv_expires"

// deadlineLayouts are RFC 3339, and the shorter offsets that strftime and PostgreSQL
// write. Each has a zone, because a time without one would have to be guessed.
var deadlineLayouts = []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07"}

// parseDeadline reads text, which an error shows as it was written.
func parseDeadline(text, written string) (time.Time, error) {
	// Databases and data frames put a space between the date and the time.
	text = strings.Replace(strings.TrimSpace(text), " ", "T", 1)
	for _, layout := range deadlineLayouts {
		deadline, err := time.Parse(layout, text)
		if err == nil && deadline.Unix() >= 0 && time.Until(deadline) <= common.MaxLifetime {
			return deadline, nil
		}
	}
	return time.Time{}, fmt.Errorf(`%s is %.40s; give a time with its zone, from 1970 to 100 years ahead, such as "2030-01-31T12:00:00Z", or leave it out`, expiresName, written)
}
