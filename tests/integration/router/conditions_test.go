package router

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// In these tables, NOW stands for the key's ETag and OLD for the one before.
func TestConditionsOnAKeyThatExists(t *testing.T) {
	f := start(t, 0)
	const holds = 0
	for i, test := range []struct {
		headers     string
		read, write int
	}{
		{`If-Match: NOW`, holds, holds},
		{`If-Match: *`, holds, holds},
		{`If-Match: OLD, "a,b",, W/"c" ,NOW,`, holds, holds},
		{`If-Match: OLD|If-Match: NOW`, holds, holds},
		{`If-Match: OLD`, 412, 412},
		{`If-Match: W/NOW`, 412, 412},
		{`If-Match: "foreign"`, 412, 412},
		{`If-Match: "*"`, 412, 412},
		{`If-Match: `, 412, 412},
		{`If-None-Match: OLD, "foreign"`, holds, holds},
		{`If-None-Match: NOW`, 304, 412},
		{`If-None-Match: OLD, W/NOW`, 304, 412},
		{`If-None-Match: *`, 304, 412},
		{`If-Match: OLD|If-None-Match: NOW`, 412, 412},
		{`If-Match: NOW|If-None-Match: NOW`, 304, 412},
		{`If-Match: *|If-None-Match: *`, 304, 412},
		{`If-Match: *|If-None-Match: OLD`, holds, holds},
		{`If-Unmodified-Since: Mon, 01 Jan 1990 00:00:00 GMT`, holds, holds},
		{`If-Modified-Since: Mon, 01 Jan 2190 00:00:00 GMT`, holds, holds},
		{`If-Match: ` + strings.Repeat("OLD, ", 999) + "NOW", holds, holds},
		{`If-Match: ` + strings.Repeat("OLD, ", 1000) + "NOW", 400, 400},
		{`If-Match: unquoted`, 400, 400},
		{`If-Match: *, NOW`, 400, 400},
		{`If-None-Match: OLD NOW`, 400, 400},
		{`If-None-Match: "open`, 400, 400},
	} {
		for _, method := range []string{"GET", "HEAD", "PUT", "DELETE"} {
			path := fmt.Sprint("/v1/keys/", method, i)
			old, now := f.expect(201, "PUT", path, "old").tag(), f.expect(204, "PUT", path, "now").tag()
			headers := strings.Split(strings.NewReplacer("OLD", old, "NOW", now).Replace(test.headers), "|")
			want, success := test.read, 200
			if method == "PUT" || method == "DELETE" {
				want, success = test.write, 204
			}
			if want == holds {
				f.expect(success, method, path, "", headers...)
				continue
			}
			if r := f.expect(want, method, path, "", headers...); want == 304 {
				assert.Equal(t, now, r.tag())
			}
			assert.Equal(t, now, f.expect(200, "GET", path, "").tag(), "%s changed the key", method)
		}
	}
}

func TestConditionsOnAMissingKey(t *testing.T) {
	f := start(t, 0)
	old := f.expect(201, "PUT", apple, "red").tag()
	f.expect(204, "DELETE", apple, "")
	for header, put := range map[string]int{
		`If-Match: *`: 412, `If-Match: OLD`: 412, `If-Match: "foreign"`: 412, `If-Match: "0000000000000000"`: 412,
		`If-None-Match: *`: 201, `If-None-Match: OLD`: 201, `If-None-Match: "0000000000000000"`: 201,
	} {
		header = strings.Replace(header, "OLD", old, 1)
		for _, method := range []string{"GET", "HEAD", "DELETE"} {
			f.expect(404, method, apple, "", header)
		}
		if f.expect(put, "PUT", apple, "red", header); put == 201 {
			f.expect(204, "DELETE", apple, "")
		}
	}
}

func TestTagsAreComparedAsText(t *testing.T) {
	f := start(t, 0)
	tag := f.expect(201, "PUT", apple, "red").tag()
	f.expect(412, "PUT", apple, "green", `If-Match: "0`+tag[1:])
}
