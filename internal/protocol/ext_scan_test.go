package protocol

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestExtraRowsAndFiguresAreTagged(t *testing.T) {
	figures := Figures{Locks: 1, Conflicts: 2, Aborts: 3, Clock: 4}
	for _, m := range []Message{
		&Page{Extra: []Row{{Key: "a", Column: DeadlineColumn, Tag: 7}, {Key: "b", Column: LockColumn, Tag: 8, Value: "lock"}}},
		&Poll{Figures: figures},
		&Status{Servers: []ServerStatus{{Name: "a"}, {Name: "b", Figures: figures}}},
	} {
		assert.EqualValues(t, Version2, NeededVersion(m))
		decoded, err := Decode(Encode(m))
		require.NoError(t, err)
		assert.Equal(t, m, decoded)
	}
}
