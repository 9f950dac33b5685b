package load

import (
	"unicode/utf8"

	"shardkv/internal/keyspace"
)

// A piece is what lies between its start and the next piece's.
type piece struct {
	start       string
	weight      float64
	keys, bytes uint64
	single      bool // all of the weight is at start
}

func (p piece) plus(other piece) piece {
	return piece{start: p.start, weight: p.weight + other.weight, keys: p.keys + other.keys, bytes: p.bytes + other.bytes}
}

// A cutter is given weights in order, and groups them into pieces of about one
// quantum or less. The pieces' starts become the bounds of shards, which people
// read and type. So when a piece is full, the cutter goes back to the shortest
// bound that it was offered, and cuts at USER:13 and not at USER:13472.
type cutter struct {
	quantum float64
	pieces  []piece
	tail    piece // what has come since the best bound so far; it has no start if there is none
}

// begin starts a new piece.
func (c *cutter) begin(start string) {
	c.joinTail()
	c.pieces = append(c.pieces, piece{start: start})
}

// offer tells of a bound at which a piece could start, before the next weight. It ignores an empty one.
func (c *cutter) offer(bound string) {
	if bound == "" {
		return
	}
	if c.tail.start == "" || len(bound) <= len(c.tail.start) {
		c.joinTail()
		c.tail.start = bound
	}
	if c.pieces[len(c.pieces)-1].weight+c.tail.weight >= c.quantum {
		c.tail.start = keyspace.Position(c.tail.start)
		c.pieces, c.tail = append(c.pieces, c.tail), piece{}
		if c.pieces[len(c.pieces)-1].weight > 0 {
			c.tail.start = bound
		}
	}
}

func (c *cutter) add(p piece) {
	to := &c.tail
	if c.tail.start == "" {
		to = &c.pieces[len(c.pieces)-1]
	}
	to.weight, to.keys, to.bytes = to.weight+p.weight, to.keys+p.keys, to.bytes+p.bytes
}

func (c *cutter) joinTail() {
	tail := c.tail
	c.tail = piece{}
	if tail.start != "" {
		c.add(tail)
	}
}

// finish returns the pieces. It joins the lightest neighbours until they fit in a report.
func (c *cutter) finish() []piece {
	c.joinTail()
	pieces := c.pieces
	for heaviest := max(c.quantum/evenPieces, 1e-9); ; heaviest *= 1.5 {
		size := 0
		for _, p := range pieces {
			size += len(p.start)
		}
		if len(pieces) <= maxPieces && size <= maxStartBytes {
			return pieces
		}
		kept := pieces[:1]
		for _, p := range pieces[1:] {
			if joined := kept[len(kept)-1].plus(p); joined.weight <= heaviest {
				kept[len(kept)-1] = joined
			} else {
				kept = append(kept, p)
			}
		}
		pieces = kept
	}
}

// between returns the shortest prefix of upper that comes after lower and does
// not end inside a character. It is empty if no bound can part the two keys.
func between(lower, upper string) string {
	shared := 0
	for shared+8 <= min(len(lower), len(upper)) && lower[shared:shared+8] == upper[shared:shared+8] {
		shared += 8 // Keys often share a long prefix.
	}
	for shared < min(len(lower), len(upper)) && sameLetter(lower, upper, shared) {
		shared++
	}
	if shared >= min(len(upper), longestStart) {
		return ""
	}
	return prefix(upper, shared+1)
}

func sameLetter(a, b string, i int) bool {
	return a[i] == b[i] || keyspace.Compare(a[i:i+1], b[i:i+1]) == 0
}

// prefix returns the first length bytes of key, and the rest of the character that they end in.
func prefix(key string, length int) string {
	end := min(len(key), length+utf8.UTFMax-1, longestStart)
	for length < end && !utf8.RuneStart(key[length]) {
		length++
	}
	return key[:min(length, end)]
}
