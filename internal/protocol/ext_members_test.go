package protocol

import (
	"encoding/hex"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These bytes are version 2, as logs, snapshots and peers have them. Never change them.
func TestMembershipHasTheseBytes(t *testing.T) {
	roster := Roster{Members: []Member{{7, "a"}}, Learners: []Member{{8, "b"}, {9, "c"}}}
	for want, message := range map[string]Message{
		"d6" + "0701610162":   &AddMember{New: Member{7, "a"}, Old: "b"},
		"d7" + "070161":       &RemoveMember{Member{7, "a"}},
		"d8" + "010161":       &WatchMembers{Seen: []string{"a"}},
		"d9" + "090201610162": &MemberList{Cluster: 9, Addresses: []string{"a", "b"}},
		"f8" + "05020107016100" + "1201621201631a020809":             &SnapshotHeader{Index: 5, Term: 2, Roster: roster},
		"f9" + "0000" + "000000000000000000" + "00000000" + "220161": &ServerState{ControllerMembers: []string{"a"}},
	} {
		data := Encode(message)
		assert.Equal(t, want, hex.EncodeToString(data))
		decoded, err := Decode(data)
		require.NoError(t, err)
		assert.Equal(t, message, decoded)
	}
}
