package dashboard

import (
	"errors"
	"fmt"
	"sort"
	"strconv"
	"strings"

	"shardkv/common"
)

// A finding says where a key belongs, whether or not it is stored.
type finding struct {
	Key    string `json:"key"`
	Slot   int    `json:"slot"`
	Span   string `json:"span"`
	Owner  badge  `json:"owner,omitzero"`
	Holder badge  `json:"holder,omitzero"`
}

// parseKey takes text as it is, unless it is in double quotes with Go's
// escapes, which is the only way to type some bytes.
func parseKey(text string) (string, error) {
	if unquoted, err := strconv.Unquote(text); err == nil && strings.HasPrefix(text, `"`) {
		text = unquoted
	}
	switch {
	case text == "":
		return "", errors.New("the key is empty; type one to find its owner")
	case len(text) > common.MaxKeyBytes:
		return "", fmt.Errorf("the key is too long; a key has at most %d bytes", common.MaxKeyBytes)
	}
	return text, nil
}

func (s *snapshot) find(key string) finding {
	placed := s.Config.Placement.Place(key)
	i := s.slotAt(placed)
	found := finding{Key: label(key), Slot: i, Span: spanLabel(s.Config.Placement, s.slots[i].span), Owner: s.badge(s.slots[i].owner)}
	held := s.Config.Holdings
	if h := sort.Search(len(held), func(h int) bool { return held[h].Span.EndsAfter(placed) }); h < len(held) && held[h].Span.Contains(placed) {
		found.Holder = s.badge(s.Config.Groups[held[h].Group].Name)
	}
	return found
}
