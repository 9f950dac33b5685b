package protocol

import (
	"encoding/hex"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These bytes are version 2, as logs and peers have them. Never change them.
func TestTheMessagesOfAnUpgradeHaveTheseBytes(t *testing.T) {
	for want, message := range map[string]Message{
		"9e":                 &QueryUpgrade{},
		"9f10011a01611a0162": &UpgradeState{Version: 1, Addresses: []string{"a", "b"}},
		"a010021a0161":       &Upgrade{Version: 2, Checked: []string{"a"}},
		"a11002":             &RaiseVersion{Version: 2},
	} {
		assert.Equal(t, want, hex.EncodeToString(Encode(message)))
		assert.EqualValues(t, Version2, NeededVersion(message))
	}
}

func TestNewerFieldsOfReleasedKindsSurviveAndWaitForTheUpgrade(t *testing.T) {
	for _, message := range []Message{&Evict{Capacity: 9}, &ServerState{Capacity: 9}, &Poll{Health: Health{FilesDeleted: true}}} {
		decoded, err := Decode(Encode(message))
		require.NoError(t, err)
		assert.Equal(t, message, decoded)
		assert.EqualValues(t, Version2, NeededVersion(message))
	}
}
