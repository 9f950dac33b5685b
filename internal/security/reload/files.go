// Package reload lets a running program take up new certificates and tokens.
//
// Someone may be half way through copying the files at any moment. So what they
// hold replaces the value in use only once it has passed every check. Until
// then the old value stays, and a Report says why.
package reload

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// maxAge is how long Recent trusts the last look at the files.
const maxAge = 2 * time.Second

// Files are a value that is made from the texts of some files. They are safe
// for concurrent use, and start no goroutine.
type Files[T any] struct {
	read  func() ([]string, error)
	parse func(texts []string, old *T) (*T, error)

	value    atomic.Pointer[T]
	lookedAt atomic.Pointer[time.Time]

	mu      sync.Mutex // held during a look
	texts   []string   // from which value was made
	reloads int
	problem error
}

// Load makes the first value. parse is also given the value in use, which is nil
// this first time, so that it can be stricter with a replacement.
func Load[T any](read func() ([]string, error), parse func(texts []string, old *T) (*T, error)) (*Files[T], error) {
	f := &Files[T]{read: read, parse: parse}
	if err := f.look(); err != nil {
		return nil, err
	}
	return f, nil
}

// Fresh looks at the files, and returns the value to use.
func (f *Files[T]) Fresh() *T {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.problem = f.look()
	return f.value.Load()
}

// Recent is Fresh for a busy path. It looks only if nobody has done so lately.
func (f *Files[T]) Recent() *T {
	if time.Since(*f.lookedAt.Load()) > maxAge {
		return f.Fresh()
	}
	return f.value.Load()
}

// Report looks at the files, and says how they are doing under the name path.
func (f *Files[T]) Report(path string) Report {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.problem = f.look()
	return Report{Path: path, reloads: f.reloads, Problem: f.problem}
}

// look compares texts and not times of change, which copying tools may keep.
func (f *Files[T]) look() error {
	now := time.Now()
	f.lookedAt.Store(&now)
	texts, err := f.read()
	if err != nil || slices.Equal(texts, f.texts) {
		return err
	}
	value, err := f.parse(texts, f.value.Load())
	if err != nil {
		return err
	}
	if f.value.Swap(value) != nil {
		f.reloads++
	}
	f.texts = texts
	return nil
}
