package dashboard

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"shardkv/common"
	"shardkv/internal/cli/repl"
)

// A finding says where a key belongs, whether or not it is stored.
type finding struct {
	Key    string `json:"key"`
	Slot   int    `json:"slot"`
	Span   string `json:"span"`
	Owner  badge  `json:"owner,omitzero"`
	Holder badge  `json:"holder,omitzero"`
	Down   string `json:"down,omitempty"` // the server that calls for the key need, if it is down
}

// parseKey reads quotes as the prompt does. Text without them is one key, even
// with spaces inside.
func parseKey(text string) (string, error) {
	text = strings.Trim(text, " \t")
	if strings.HasPrefix(text, `"`) || strings.HasPrefix(text, "'") {
		words, err := repl.Split(text)
		if err != nil {
			return "", err
		}
		if len(words) > 1 {
			return "", errors.New("that is several keys; put one pair of quotes around the whole key")
		}
		text = words[0]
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
	holder := s.holderAt(placed)
	found.Holder = s.badge(holder)
	if needed := cmp.Or(holder, s.slots[i].owner); s.isDown(needed) {
		found.Down = label(needed)
	}
	return found
}
