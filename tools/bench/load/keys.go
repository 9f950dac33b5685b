package load

import (
	"context"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"
)

const (
	keyDigits   = 12
	keyNumbers  = 1 << (4 * keyDigits)
	stampDigits = 8
	// padding brings a value to 100 bytes, and does not compress.
	padding = "q7Zk2LwX9fRb4TnYc1HvM8sJd5GpA3uEe6KoW0iNxBzCrVtQyUaSlDgFhOjPmI+4w/Tz8bLq2Xn7Rk5d"

	loaders   = 16
	fillBatch = 100 // keys
)

// A Keyset is keys such as "key:9e3779b97f4b": a prefix, and a number that is
// scattered evenly over its digits. They are computed, because a table of ten
// million would slow the driver down more than one of a million.
type Keyset struct {
	Prefix string
	Count  int
}

// Key returns key number i.
func (k Keyset) Key(i int) string {
	const odd = 0x9e3779b97f4b // multiplying by it, like the shift, maps no two numbers to one
	n := uint64(i) * odd % keyNumbers
	return k.format((n ^ n>>(2*keyDigits)) * odd % keyNumbers)
}

// Bound returns the key below which lies a fraction of the set.
func (k Keyset) Bound(fraction float64) string {
	return k.format(uint64(fraction * keyNumbers))
}

func (k Keyset) format(n uint64) string {
	var digits [keyDigits]byte
	for i := range digits {
		digits[keyDigits-1-i] = "0123456789abcdef"[n>>(4*i)&0xf]
	}
	return k.Prefix + string(digits[:])
}

// Fill writes every key of the set.
func (k Keyset) Fill(s Store) error {
	var loading errgroup.Group
	for loader := range loaders {
		loading.Go(func() error {
			for first := loader * fillBatch; first < k.Count; first += loaders * fillBatch {
				var keys []string
				for i := first; i < min(first+fillBatch, k.Count); i++ {
					keys = append(keys, k.Key(i))
				}
				if err := s.MultiPut(context.Background(), keys, NewStamp(0).values(keys, nil)); err != nil {
					return fmt.Errorf("loading: %w", err)
				}
			}
			return nil
		})
	}
	return loading.Wait()
}

// A Stamp marks the values of one sample, so that a write that was dropped shows.
type Stamp string

// NewStamp returns stamp number n.
func NewStamp(n int) Stamp { return Stamp(fmt.Sprintf("%0*d", stampDigits, n)) }

// Value returns the 100 bytes to write under key.
func (s Stamp) Value(key string) string { return key[len(key)-keyDigits:] + string(s) + padding }

func (s Stamp) values(keys, buffer []string) []string {
	buffer = buffer[:0]
	for _, key := range keys {
		buffer = append(buffer, s.Value(key))
	}
	return buffer
}

// Verify reads back keys whose writes were acknowledged.
func (s Stamp) Verify(from Store, keys []string) error {
	for _, key := range keys {
		value, err := from.Get(context.Background(), key)
		if err != nil {
			return fmt.Errorf("reading back %s: %w", key, err)
		}
		if value != s.Value(key) {
			return fmt.Errorf("a write of %s was acknowledged, but its value is %.40q", key, value)
		}
	}
	return nil
}

// checkValue accepts key's own value, with any stamp.
func checkValue(key, value string) error {
	if len(value) != keyDigits+stampDigits+len(padding) || !strings.HasSuffix(key, value[:keyDigits]) || !strings.HasSuffix(value, padding) {
		return fmt.Errorf("%s has the wrong value %.40q", key, value)
	}
	return nil
}
