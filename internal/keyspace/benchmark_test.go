package keyspace

import (
	"fmt"
	"testing"
)

// BenchmarkAt is routing: a server looks a key up in a Map, and a client in a Table.
func BenchmarkAt(b *testing.B) {
	for _, shards := range []int{3, 1000, 250_000} {
		var m Map[int]
		for i := range shards {
			m.Set(Span{Start: fmt.Sprintf("USER:%06d", i)}, i)
		}
		keys := make([]string, 1024)
		for i := range keys {
			keys[i] = fmt.Sprintf("user:%06d:name", i*7919%shards)
		}
		for name, at := range map[string]func(string) (int, bool){"Map": m.At, "Table": m.Table().At} {
			b.Run(fmt.Sprintf("%s/%d", name, shards), func(b *testing.B) {
				b.ReportAllocs()
				for i := 0; b.Loop(); i++ {
					if shard, _ := at(keys[i%1024]); shard != i%1024*7919%shards {
						b.Fatalf("%s is not in shard %d", keys[i%1024], shard)
					}
				}
			})
		}
	}
}
