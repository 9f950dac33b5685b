package bulk

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRepeatsAgreeWithAMap(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	random := rand.New(rand.NewPCG(1, 2))
	for _, rows := range []int{0, 1, 15, 16, 17, 32, 1000} {
		r, seen, wantRepeated := newRepeats(16), map[string]int{}, 0
		for range rows {
			key := strconv.Itoa(random.IntN(rows))
			r.add(key)
			if seen[key]++; seen[key] == 2 {
				wantRepeated++
			}
		}
		keys, repeated, err := r.count()
		require.NoError(t, err)
		assert.Equal(t, []int{len(seen), wantRepeated}, []int{keys, repeated}, "%d rows", rows)

		left, err := os.ReadDir(dir)
		require.NoError(t, err)
		assert.Empty(t, left, "a kill now would leave a file behind")
		r.close()
	}
}

func TestRepeatsAreNotGuessedWithoutATemporaryFile(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	r := newRepeats(2)
	defer r.close()
	for _, key := range []string{"a", "b", "a"} {
		r.add(key)
	}
	_, _, err := r.count()
	assert.ErrorIs(t, err, os.ErrNotExist)
}
