package keyspace

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"strconv"
)

// A Placement is how a cluster lays its keys along the keyspace.
type Placement uint8

// The placements.
const (
	ByRange Placement = iota // in their own order
	ByHash                   // scattered by their hashes
)

func (p Placement) String() string { return [...]string{"range", "hash"}[p] }

const hashDigits = 16

// Hash is the first eight bytes of text's SHA-256, big-endian.
func Hash(text string) uint64 {
	sum := sha256.Sum256([]byte(text))
	return binary.BigEndian.Uint64(sum[:])
}

// Place returns what stands for key in the keyspace. By hash that is the key
// behind its hash in hex, so that an arc of a ring is an ordinary span and
// nothing that stores or moves spans needs to know the difference.
func (p Placement) Place(key string) string {
	if p == ByRange {
		return key
	}
	return HashDigits(Hash(key)) + key
}

// PlaceAll is Place for each key. It may return keys itself.
func (p Placement) PlaceAll(keys []string) []string {
	if p == ByRange {
		return keys
	}
	placed := make([]string, len(keys))
	for i, key := range keys {
		placed[i] = p.Place(key)
	}
	return placed
}

// Key undoes Place.
func (p Placement) Key(placed string) string {
	if p == ByRange {
		return placed
	}
	return placed[min(hashDigits, len(placed)):]
}

// HashDigits returns a hash as Place writes it.
func HashDigits(hash uint64) string {
	return hex.EncodeToString(binary.BigEndian.AppendUint64(make([]byte, 0, 8), hash))
}

// Format lists spans in full, unless they are arcs, of which there are too many.
func (p Placement) Format(spans []Span) string {
	if p == ByHash {
		return p.Summarize(spans)
	}
	return Format(spans)
}

// Describe is Format as a list, with one entry for each span that is shown.
func (p Placement) Describe(spans []Span) []string {
	if p == ByHash {
		return []string{p.Summarize(spans)}
	}
	texts := make([]string, len(spans))
	for i, span := range spans {
		texts[i] = span.String()
	}
	return texts
}

// Summarize describes spans in few words, for a person.
func (p Placement) Summarize(spans []Span) string {
	if p == ByHash {
		return fmt.Sprintf("%.1f%% of the ring", 100*Share(spans))
	}
	const shown = 4
	if len(spans) <= shown {
		return Format(spans)
	}
	return fmt.Sprintf("%s and %d more", Format(spans[:shown]), len(spans)-shown)
}

// Share returns the fraction of all hashes that lie in the arcs.
func Share(arcs []Span) (share float64) {
	fraction := func(bound string) float64 {
		hash, _ := strconv.ParseUint((bound + "0000000000000000")[:hashDigits], 16, 64)
		return float64(hash) / (1 << 64)
	}
	for _, arc := range arcs {
		share += fraction(arc.End) - fraction(arc.Start)
		if arc.End == "" {
			share++ // The end of the keyspace is at 1, and not at 0.
		}
	}
	return share
}
