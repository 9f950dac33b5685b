package main

import (
	"context"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"
)

const (
	usualPrefix = "key:"
	keyDigits   = 12
	keyNumbers  = 1 << (4 * keyDigits)
	stampDigits = 8
	// padding brings a value to 100 bytes, and does not compress.
	padding = "q7Zk2LwX9fRb4TnYc1HvM8sJd5GpA3uEe6KoW0iNxBzCrVtQyUaSlDgFhOjPmI+4w/Tz8bLq2Xn7Rk5d"

	loaders = 16
)

// A keyset is keys such as "key:9e3779b97f4b": a prefix, and a number that is
// scattered evenly over its digits. They are computed, because a table of ten
// million would slow the driver down more than one of a million.
type keyset struct {
	prefix string
	count  int
}

func (k keyset) key(i int) string {
	const odd = 0x9e3779b97f4b // multiplying by it, like the shift, maps no two numbers to one
	n := uint64(i) * odd % keyNumbers
	return k.format((n ^ n>>(2*keyDigits)) * odd % keyNumbers)
}

// bound returns the key below which lies a fraction of the set.
func (k keyset) bound(fraction float64) string {
	return k.format(uint64(fraction * keyNumbers))
}

func (k keyset) format(n uint64) string {
	var digits [keyDigits]byte
	for i := range digits {
		digits[keyDigits-1-i] = "0123456789abcdef"[n>>(4*i)&0xf]
	}
	return k.prefix + string(digits[:])
}

func (k keyset) load(s store) error {
	var loading errgroup.Group
	for loader := range loaders {
		loading.Go(func() error {
			for first := loader * batchKeys; first < k.count; first += loaders * batchKeys {
				var keys []string
				for i := first; i < min(first+batchKeys, k.count); i++ {
					keys = append(keys, k.key(i))
				}
				if err := s.MultiPut(context.Background(), keys, newStamp(0).values(keys, nil)); err != nil {
					return fmt.Errorf("loading: %w", err)
				}
			}
			return nil
		})
	}
	return loading.Wait()
}

// A stamp marks the values of one sample, so that a write that was dropped shows.
type stamp string

func newStamp(n int) stamp { return stamp(fmt.Sprintf("%0*d", stampDigits, n)) }

func (s stamp) value(key string) string { return key[len(key)-keyDigits:] + string(s) + padding }

func (s stamp) values(keys, buffer []string) []string {
	buffer = buffer[:0]
	for _, key := range keys {
		buffer = append(buffer, s.value(key))
	}
	return buffer
}

// verify reads back keys whose writes were acknowledged.
func (s stamp) verify(from store, keys []string) error {
	for _, key := range keys {
		value, err := from.Get(context.Background(), key)
		if err != nil {
			return fmt.Errorf("reading back %s: %w", key, err)
		}
		if value != s.value(key) {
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
