package ycsb

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	minDigits    = 6
	zipfExponent = 0.99
	hotRequests  = 0.9
	hotSpots     = 50 // the keys make this many runs, of which one is hot
	// hotSpotJump shares no factor with hotSpots, so every run has its turn, and
	// is large enough that the next is no neighbour of the last.
	hotSpotJump = 19
)

// Key returns key number n. Keys sort as their numbers do: one that has outgrown
// the loaded keys' digits starts with a letter, a for one digit more, b for two.
func (w Workload) Key(n int) string {
	digits, width := strconv.Itoa(n), max(minDigits, len(strconv.Itoa(w.Keys-1)))
	if extra := len(digits) - width; extra > 0 {
		return w.Prefix + string(rune('a'+extra-1)) + digits
	}
	return w.Prefix + strings.Repeat("0", width-len(digits)) + digits
}

// value is the same in every write of a key, so any answer can be checked.
func (w Workload) value(key string) string {
	number := strings.TrimPrefix(key, w.Prefix) + " "
	return strings.Repeat(number, w.ValueBytes/len(number)+1)[:w.ValueBytes]
}

// A chooser picks the numbers of keys that exist.
type chooser struct {
	Workload
	firstHotSpot int
	cumulative   []float64 // of Zipf's weights, by rank
	byRank       []int32
	tail         tail
}

func newChooser(w Workload) *chooser {
	random := rand.New(rand.NewPCG(w.Seed, math.MaxUint64))
	c := &chooser{Workload: w, firstHotSpot: random.IntN(hotSpots)}
	c.tail = tail{next: w.Keys, whole: w.Keys, early: map[int]bool{}}
	if w.Distribution != Zipfian && w.Distribution != Ascending {
		return c
	}
	// A table, because rand.Zipf takes only exponents above 1.
	c.cumulative, c.byRank = make([]float64, w.Keys), make([]int32, w.Keys)
	sum := 0.0
	for rank := range w.Keys {
		sum += math.Pow(float64(rank+1), -zipfExponent)
		c.cumulative[rank], c.byRank[rank] = sum, int32(rank)
	}
	random.Shuffle(w.Keys, func(i, j int) { c.byRank[i], c.byRank[j] = c.byRank[j], c.byRank[i] })
	return c
}

func (c *chooser) choose(random *rand.Rand, elapsed time.Duration) int {
	switch c.Distribution {
	case Zipfian:
		return int(c.byRank[c.rank(random)])
	case Ascending:
		return c.tail.newest() - c.rank(random)
	case HotPrefix, Shifting:
		if random.Float64() < hotRequests {
			first, count := c.hotSpot(elapsed)
			return first + random.IntN(count)
		}
	}
	return random.IntN(c.Keys)
}

func (c *chooser) rank(random *rand.Rand) int {
	rank, _ := slices.BinarySearch(c.cumulative, random.Float64()*c.cumulative[c.Keys-1])
	return rank
}

func (c *chooser) hotSpot(elapsed time.Duration) (first, count int) {
	spot := c.firstHotSpot
	if c.Distribution == Shifting {
		spot = (spot + int(elapsed/c.ShiftEvery%hotSpots)*hotSpotJump) % hotSpots
	}
	return spot * c.Keys / hotSpots, max(1, c.Keys/hotSpots)
}

// The tail is where keys are inserted. Inserts end in any order, and a key is
// offered for reading only once all before it are there.
type tail struct {
	mu    sync.Mutex
	next  int
	whole int          // every key below this is stored
	early map[int]bool // stored, but past a gap
}

func (t *tail) claim() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.next++
	return t.next - 1
}

func (t *tail) stored(n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for t.early[n] = true; t.early[t.whole]; t.whole++ {
		delete(t.early, t.whole)
	}
}

func (t *tail) newest() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.whole - 1
}
