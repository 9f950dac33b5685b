package bulk

import (
	"bufio"
	"bytes"
	"container/heap"
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"slices"
)

const (
	// With 128 bits, two of a billion keys share a hash less than once in 10^20 imports.
	hashBytes = 16
	// runHashes is how many hashes are sorted in memory at a time.
	runHashes = 1 << 16
	// mergeBytes is shared among the runs while they are merged.
	mergeBytes = 1 << 20
)

type keyHash [hashBytes]byte

func compareHashes(a, b keyHash) int { return bytes.Compare(a[:], b[:]) }

// repeats counts the keys that occur more than once, in memory that does not
// grow with them. It is an external merge sort: the keys' hashes go to a
// temporary file in sorted runs, and merging those brings equal ones together.
type repeats struct {
	run     []keyHash // the last, which stays in memory
	file    *os.File
	spilled int // how many runs it holds
	err     error
}

func newRepeats(runLength int) *repeats { return &repeats{run: make([]keyHash, 0, runLength)} }

func (r *repeats) add(key string) {
	if len(r.run) == cap(r.run) {
		if r.err == nil {
			r.err = r.spill()
		}
		r.run = r.run[:0]
	}
	sum := sha256.Sum256([]byte(key))
	r.run = append(r.run, keyHash(sum[:hashBytes]))
}

func (r *repeats) spill() (err error) {
	if r.file == nil {
		if r.file, err = os.CreateTemp("", "kvctl-import-"); err != nil {
			return err
		}
		// With no name, the file goes when the process does, however that ends.
		_ = os.Remove(r.file.Name())
	}
	r.spilled++
	return r.writeRun(r.file)
}

func (r *repeats) writeRun(to io.Writer) error {
	slices.SortFunc(r.run, compareHashes)
	buffered := bufio.NewWriter(to)
	for i := range r.run {
		_, _ = buffered.Write(r.run[i][:]) // Flush reports a failure.
	}
	return buffered.Flush()
}

// count returns how many different keys were added, and how many of them more than once.
func (r *repeats) count() (keys, repeated int, err error) {
	runs, err := r.openRuns()
	var previous keyHash
	for occurrences := 0; err == nil && len(runs) > 0; err = runs.advance() {
		if hash := runs[0].head; hash != previous || keys == 0 {
			keys, previous, occurrences = keys+1, hash, 0
		}
		occurrences++
		if occurrences == 2 {
			repeated++
		}
	}
	return keys, repeated, err
}

func (r *repeats) openRuns() (merge, error) {
	if r.err != nil || len(r.run) == 0 {
		return nil, r.err
	}
	var last bytes.Buffer
	last.Grow(len(r.run) * hashBytes)
	_ = r.writeRun(&last)
	runs, runBytes := merge{{rest: &last}}, int64(cap(r.run)*hashBytes)
	for i := range int64(r.spilled) {
		runs = append(runs, &run{rest: bufio.NewReaderSize(io.NewSectionReader(r.file, i*runBytes, runBytes), mergeBytes/r.spilled)})
	}
	for _, run := range runs {
		if err := run.advance(); err != nil {
			return nil, err
		}
	}
	heap.Init(&runs)
	return runs, nil
}

func (r *repeats) close() {
	if r.file != nil {
		r.file.Close()
		_ = os.Remove(r.file.Name()) // where an open file cannot be removed
	}
}

// A run is sorted hashes that are being read.
type run struct {
	head keyHash
	rest io.Reader
}

func (r *run) advance() error {
	_, err := io.ReadFull(r.rest, r.head[:])
	return err
}

// A merge is a heap of runs, with the least head first.
type merge []*run

func (m *merge) advance() error {
	err := (*m)[0].advance()
	if errors.Is(err, io.EOF) {
		heap.Pop(m)
		return nil
	}
	heap.Fix(m, 0)
	return err
}

func (m *merge) Len() int           { return len(*m) }
func (m *merge) Less(i, j int) bool { return compareHashes((*m)[i].head, (*m)[j].head) < 0 }
func (m *merge) Swap(i, j int)      { (*m)[i], (*m)[j] = (*m)[j], (*m)[i] }
func (m *merge) Push(r any)         { *m = append(*m, r.(*run)) }

func (m *merge) Pop() any {
	last := (*m)[len(*m)-1]
	*m = (*m)[:len(*m)-1]
	return last
}
