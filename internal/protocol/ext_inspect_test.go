package protocol

import (
	"encoding/hex"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These bytes are version 2, as peers have them. Never change them.
func TestADashboardsURLHasTheseBytes(t *testing.T) {
	stats := &MemberStats{Dashboard: "a"}
	data := Encode(stats)
	assert.Equal(t, "84"+"00000000000000000000000000"+"120161", hex.EncodeToString(data))
	decoded, err := Decode(data)
	require.NoError(t, err)
	assert.Equal(t, stats, decoded)
}
