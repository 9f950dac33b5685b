package router

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"shardkv/client"
)

// preconditions are a request's If-Match and If-None-Match (RFC 9110, 13.1).
// The conditions on dates are ignored, as they must be where nothing has one.
type preconditions struct{ match, noneMatch tagList }

// A tagList is one of the two fields, less the tags that can match nothing.
type tagList struct {
	given bool
	star  bool
	tags  []client.Tag
}

func parsePreconditions(header http.Header) (p preconditions, err error) {
	if p.match, err = parseTagList(header, "If-Match", strongComparison); err != nil {
		return p, err
	}
	if p.noneMatch, err = parseTagList(header, "If-None-Match", weakComparison); err != nil {
		return p, err
	}
	if len(p.match.tags)+len(p.noneMatch.tags) > maxTags {
		return p, refuse(http.StatusBadRequest, "the conditions list more than %d tags; send fewer", maxTags)
	}
	return p, nil
}

// A comparison says whether a weak tag, W/"...", can match.
type comparison bool

const (
	strongComparison comparison = false
	weakComparison   comparison = true
)

// listElement is a list's first entity tag and what ends it. A tag may hold
// commas, and a list may have empty elements.
var listElement = regexp.MustCompile(`^(W/)?("[^"\x00-\x20\x7f]*")[ \t]*(?:,[ \t,]*|$)`)

// parseTagList refuses a malformed field: to ignore it would make a guarded
// write an unguarded one.
func parseTagList(header http.Header, name string, compare comparison) (tagList, error) {
	lines := header.Values(name)
	field := strings.Join(lines, ",")
	list := tagList{given: len(lines) > 0, star: field == "*"}
	for rest := strings.TrimLeft(field, " \t,"); rest != "" && !list.star; {
		element := listElement.FindStringSubmatch(rest)
		if element == nil {
			return list, refuse(http.StatusBadRequest, "%s must be * or a list of ETags, each in its double quotes, not: %.80s", name, field)
		}
		weak := element[1] != ""
		if tag, ours := parseTag(element[2]); ours && (!weak || compare == weakComparison) {
			list.tags = append(list.tags, tag)
		}
		rest = rest[len(element[0]):]
	}
	return list, nil
}

func formatTag(tag client.Tag) string { return fmt.Sprintf(`"%016x"`, uint64(tag)) }

// parseTag takes only what formatTag prints, since tags are compared as text.
func parseTag(quoted string) (tag client.Tag, ok bool) {
	number, err := strconv.ParseUint(strings.Trim(quoted, `"`), 16, 64)
	return client.Tag(number), err == nil && formatTag(client.Tag(number)) == quoted
}

func (l tagList) has(tag client.Tag) bool { return l.star || slices.Contains(l.tags, tag) }

func (p preconditions) failsIfMatch(current client.Tag) bool {
	return p.match.given && !p.match.has(current)
}

func (p preconditions) failsIfNoneMatch(current client.Tag) bool {
	return p.noneMatch.has(current)
}

// forWrite returns the same conditions for the server to check with the write.
func (p preconditions) forWrite() client.Condition {
	if p.match.given && !p.match.star && len(p.match.tags) == 0 {
		return client.Condition{Exists: true, Absent: true} // never holds
	}
	return client.Condition{Exists: p.match.star, Match: p.match.tags, Absent: p.noneMatch.star, NoneMatch: p.noneMatch.tags}
}
