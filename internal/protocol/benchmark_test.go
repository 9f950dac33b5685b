package protocol

import (
	"bufio"
	"io"
	"slices"
	"strings"
	"testing"
)

func BenchmarkCodec(b *testing.B) {
	key, value := "user:00000012345", strings.Repeat("v", 100)
	for name, message := range map[string]Message{
		"Read":     &Read{Config: 12, Keys: []string{key}},
		"Results":  &Results{Results: []Result{{Found: true, Value: value, Tag: NewID()}}},
		"Write100": &Write{RequestID: RequestID{NewID(), 9}, Keys: slices.Repeat([]string{key}, 100), Values: slices.Repeat([]string{value}, 100)},
	} {
		b.Run("Encode/"+name, func(b *testing.B) {
			w := bufio.NewWriterSize(io.Discard, 16<<10)
			b.ReportAllocs()
			for b.Loop() {
				b.SetBytes(int64(Body{Message: message}.Size()))
				Body{Message: message}.Encode(w)
			}
		})
		b.Run("Decode/"+name, func(b *testing.B) {
			data := Encode(message)
			b.ReportAllocs()
			for b.Loop() {
				if _, err := Decode(data); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
