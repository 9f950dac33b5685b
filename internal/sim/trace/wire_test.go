package trace

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/sim/simnet"
)

var moveSeven = protocol.OpenMove{ID: 7, From: protocol.Group{Name: "ant:1"}, To: protocol.Group{Name: "bee:1"}, Spans: []keyspace.Span{{}}}

func hears(host string, number uint64, config protocol.Assignment) sighting {
	config.Version.Number = number
	return sighting{Packet: simnet.Packet{From: "controller", To: host, Request: &protocol.Poll{}, Reply: &config}, arrival: true}
}

func TestAMoveIsToldAsItEnded(t *testing.T) {
	const opening = "ant hears that move 7 is open: kiwi is to go from ant to bee"
	open := hears("ant", 7, protocol.Assignment{Moves: []protocol.OpenMove{moveSeven}})
	over := hears("ant", 8, protocol.Assignment{})
	for name, test := range map[string]struct {
		sightings []sighting
		told      []string
	}{
		"an abort": {
			[]sighting{open, over, hears("bee", 8, protocol.Assignment{Holdings: []protocol.Holding{{Epoch: 3}}})},
			[]string{opening, "ant hears that move 7 was aborted"},
		},
		"a commit whose reply was never sent": {
			[]sighting{open, over, hears("bee", 8, protocol.Assignment{Holdings: []protocol.Holding{{Epoch: 7}}})},
			[]string{opening, "ant hears that move 7 has committed"},
		},
		"an old config that arrives during the move": {
			[]sighting{open, hears("ant", 6, protocol.Assignment{})},
			[]string{opening},
		},
	} {
		var told []string
		for _, e := range moveEvents("kiwi", test.sightings) {
			told = append(told, e.Host+" "+e.Text)
		}
		assert.Equal(t, test.told, told, name)
	}
}

func TestTheAppendThatWasAppliedTwiceIsNamedAmongEqualOnes(t *testing.T) {
	j := inTurn(puts("2"), puts("4"), appends("2"), appends("2"), appends("2"), sees("42222"))
	for _, c := range j.calls {
		c.host, c.start, c.end = "x", 10*c.start, 10*c.end
	}
	twice := j.calls[3]
	write := &protocol.Write{Op: protocol.Append, Keys: []string{"kiwi"}, Values: []string{"2"}}
	for range 2 {
		reply := simnet.Packet{From: "ant", To: "x", Request: write, Reply: &protocol.Results{}}
		j.sightings = append(j.sightings, sighting{Packet: reply, at: twice.start + 1})
	}
	v, err := j.FirstViolation()
	require.NoError(t, err)
	assert.Contains(t, v.Meaning, "applied twice")
	assert.Contains(t, lines(v.Story), "applies append kiwi+=2 again")
}

func TestAWriteIsBlamedForItsSecondCopyOnlyIfThatExplainsTheAnswer(t *testing.T) {
	const twice, lost = "applied twice", "lost or undone"
	deletes := call{verb: remove}
	// The first call runs from 10 to 20, the second from 30 to 40, and so on. The first has a second copy.
	for name, test := range map[string]struct {
		calls      []call
		repeatedAt time.Duration
		meaning    string
	}{
		"a put":                       {[]call{puts("4"), appends("2"), sees("4")}, 45, twice},
		"a put, and then an append":   {[]call{puts("4"), puts("5"), appends("2"), sees("42")}, 45, twice},
		"a delete":                    {[]call{deletes, puts("1"), sees("")}, 45, twice},
		"a copy that came too early":  {[]call{puts("4"), appends("2"), sees("4")}, 25, lost},
		"a copy that came too late":   {[]call{puts("4"), appends("2"), sees("4")}, 65, lost},
		"another put's value is seen": {[]call{puts("4"), puts("42"), puts("5"), sees("42")}, 65, lost},
		"a value despite a delete":    {[]call{deletes, puts("1"), puts("2"), sees("1")}, 65, lost},
	} {
		j := inTurn(test.calls...)
		for _, c := range j.calls {
			c.host, c.start, c.end = "x", 10*c.start, 10*c.end
		}
		write := &protocol.Write{Op: protocol.Put, Keys: []string{"kiwi"}, Values: []string{test.calls[0].value}}
		if test.calls[0].verb == remove {
			write.Op = protocol.Delete
		}
		for _, at := range []time.Duration{15, test.repeatedAt} {
			reply := simnet.Packet{From: "ant", To: "x", Request: write, Reply: &protocol.Results{}}
			j.sightings = append(j.sightings, sighting{Packet: reply, at: at})
		}
		v, err := j.FirstViolation()
		require.NoError(t, err)
		assert.Contains(t, v.Meaning, test.meaning, name)
	}
}
