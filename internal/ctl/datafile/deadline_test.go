package datafile

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// deadlines returns each row's deadline, or "" for a row that has none.
func deadlines(t *testing.T, file string) (found []string) {
	t.Helper()
	for row, err := range Rows(strings.NewReader(file), Options{Note: func(string) {}}) {
		require.NoError(t, err, file)
		if row.Expires.IsZero() {
			found = append(found, "")
		} else {
			found = append(found, FormatDeadline(row.Expires))
		}
	}
	return found
}

// withDeadline are files whose first row has the deadline WHEN, and whose second has none.
var withDeadline = []string{
	`{"key": "a", "value": "1", "shardkv_expires": "WHEN"}` + "\n" + `{"key": "b", "value": "2"}`,
	`{"id": "a", "x": 1, "y": 2, "shardkv_expires": "WHEN"}` + "\n" + `{"id": "b", "x": 1, "y": 2}`,
	"key,value,shardkv_expires\na,1,WHEN\nb,2,\n",
	"Shardkv_Expires;key;x;y\nWHEN;a;1;2\n;b;1;2\n",
}

func TestEveryKindOfRowKeepsItsDeadline(t *testing.T) {
	for _, file := range withDeadline {
		for _, when := range []string{
			"2030-01-31T12:00:00.5Z", "2030-01-31 12:00:00.5Z", "2030-01-31 14:00:00.500000+02:00",
			"2030-01-31T17:30:00.5+0530", "2030-01-31 07:00:00.5-05",
		} {
			assert.Equal(t, []string{"2030-01-31T12:00:00.5Z", ""}, deadlines(t, replace("WHEN", when)(file)), "%s in %s", when, file)
		}
	}
}

func TestADoubtfulDeadlineIsRefused(t *testing.T) {
	for _, file := range withDeadline {
		for _, when := range []string{"2030-01-31 12:00:00", "2030-01-31", "01/02/2030", "1960-01-01T00:00:00Z", "9999-01-01T00:00:00Z"} {
			_, _, err := read(strings.NewReader(replace("WHEN", when)(file)), Options{})
			assert.ErrorContains(t, err, `shardkv_expires is "`+when+`"; give a time with its zone`, file)
		}
	}
	_, _, err := read(strings.NewReader("key,value,shardkv_expires,shardkv_expires\na,1,,\n"), Options{})
	assert.ErrorContains(t, err, "two columns")
}
