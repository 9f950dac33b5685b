package trace

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// inTurn returns a journal of calls on kiwi that were made one after another.
func inTurn(calls ...call) *Journal {
	j := &Journal{}
	for i, c := range calls {
		c.key, c.start, c.end = "kiwi", time.Duration(2*i+1), time.Duration(2*i+2)
		j.calls = append(j.calls, &c)
	}
	return j
}

func puts(value string) call    { return call{verb: put, value: value} }
func appends(value string) call { return call{verb: appendTo, value: value} }
func sees(value string) call    { return call{verb: get, saw: cell{value != "", value}} }

func TestAViolationIsCutDownToTheCallsThatMatter(t *testing.T) {
	unanswered := call{verb: put, value: "7", unknown: true}
	for name, test := range map[string]struct {
		calls            []call
		summary, meaning string
	}{
		"a lost put": {
			[]call{puts("3"), sees("3"), puts("4"), sees("4"), puts("5"), sees("5"), sees("4"), puts("6"), sees("4")},
			"put kiwi=5 was acknowledged; get kiwi returned 4", "lost or undone",
		},
		"a lost append after a delete": {
			[]call{puts("1"), {verb: remove, saw: cell{true, "1"}}, appends("x"), appends("y"), appends("z"), sees("xz")},
			"append kiwi+=y was acknowledged; get kiwi returned xz", "lost or undone",
		},
		"a key that comes back": {
			[]call{puts("1"), {verb: remove, saw: cell{true, "1"}}, sees(""), sees("1")},
			"delete kiwi returned 1; get kiwi returned 1", "lost or undone",
		},
		"an append that counts twice": {
			[]call{puts("4"), appends("2"), sees("422")},
			"append kiwi+=2 was acknowledged; get kiwi returned 422", "applied twice",
		},
		"a write that is seen and then is not": {
			[]call{puts("4"), unanswered, sees("7"), sees("4")},
			"get kiwi returned 7; get kiwi returned 4", "An earlier get had seen 7",
		},
		"a value from nowhere": {
			[]call{puts("4"), sees("9")},
			"get kiwi returned 9", "No calls could have given",
		},
	} {
		t.Run(name, func(t *testing.T) {
			v, err := inTurn(test.calls...).FirstViolation()
			require.NoError(t, err)
			require.NotNil(t, v)
			assert.Equal(t, test.summary, v.Summary)
			assert.Contains(t, v.Meaning, test.meaning)
		})
	}
}

func TestAWriteWithNoAnswerMayBeSeenLaterOrNever(t *testing.T) {
	unanswered := call{verb: put, value: "7", unknown: true}
	for _, last := range []string{"4", "7"} {
		v, err := inTurn(puts("4"), unanswered, sees("4"), sees(last)).FirstViolation()
		require.NoError(t, err)
		assert.Nil(t, v)
	}
}

// overlapping makes a history in which calls overlap, and one write is acknowledged and not applied.
func overlapping(random *rand.Rand) (j *Journal, lost call) {
	j = &Journal{}
	var state cell
	lostAt := 20 + random.IntN(40)
	for i := range 80 {
		instant := time.Duration(100 * (i + 10))
		c := call{key: "kiwi", verb: []verb{get, get, put, appendTo, appendTo, remove}[random.IntN(6)]}
		c.start, c.end = instant-time.Duration(100*random.IntN(3)+i), instant+time.Duration(100*random.IntN(3)+i)+1
		if i == lostAt {
			c.verb = appendTo
		}
		if c.returnsValue() {
			c.saw = state
		} else {
			c.value = fmt.Sprintf("(%d)", i)
		}
		if i == lostAt {
			lost = c
		} else {
			state, _ = c.step(state)
		}
		j.calls = append(j.calls, &c)
	}
	return j, lost
}

func TestTheLostWriteIsNamedAmongOverlappingCalls(t *testing.T) {
	noticed := 0
	for seed := range uint64(100) {
		j, lost := overlapping(rand.New(rand.NewPCG(seed, 0)))
		v, err := j.FirstViolation()
		require.NoError(t, err)
		if v == nil {
			continue // It was overwritten before anyone looked.
		}
		noticed++
		proof := essential(v.history)
		assert.LessOrEqual(t, len(proof), 5, "seed %d", seed)
		assert.True(t, slices.ContainsFunc(proof, func(c call) bool { return c.value == lost.value }), "seed %d: %s", seed, v.Summary)
	}
	assert.Greater(t, noticed, 10)
}

func TestThePictureShowsOneKey(t *testing.T) {
	j := inTurn(puts("4"), puts("5"), sees("4"))
	j.calls = append(j.calls, &call{verb: put, key: "apple", value: "red", start: 1, end: 2})
	v, err := j.FirstViolation()
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "picture.html")
	require.NoError(t, v.WritePicture(path))
	page, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.True(t, strings.Contains(string(page), "put kiwi=5"))
	assert.False(t, strings.Contains(string(page), "put apple"))
}

func TestAValueThatIsNotTextIsQuoted(t *testing.T) {
	assert.Equal(t, "élan", shorten("élan"))
	assert.Equal(t, `"\xf6"`, shorten("\xf6"))
	assert.Equal(t, `"\x1b[2J"`, shorten("\x1b[2J"))
}
