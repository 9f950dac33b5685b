package keyspace

// A Table is a Map that no longer changes, which makes At several times faster.
type Table[V any] []entry[V]

// Table returns m as it is now.
func (m *Map[V]) Table() Table[V] {
	table := make(Table[V], 0, m.Len())
	for span, value := range m.All() {
		table = append(table, entry[V]{span, value})
	}
	return table
}

// At returns the value of the span that contains key.
func (t Table[V]) At(key string) (value V, ok bool) {
	low, high := 0, len(t) // Those before low start at or before key.
	for low < high {
		if middle := (low + high) / 2; Compare(t[middle].span.Start, key) <= 0 {
			low = middle + 1
		} else {
			high = middle
		}
	}
	if low == 0 || !t[low-1].span.EndsAfter(key) {
		return value, false
	}
	return t[low-1].value, true
}
