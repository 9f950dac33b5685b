package wal

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// appendBatches adds count batches of 64 entries of 100 bytes after index last.
func appendBatches(b *testing.B, d *Directory, last uint64, count int) uint64 {
	batch := entries(1, 1, 64, 100)
	for range count {
		for i := range batch {
			last++
			batch[i].Index = last
		}
		require.NoError(b, d.Append(HardState{Term: 1, Commit: last}, batch))
	}
	return last
}

func BenchmarkAppend64(b *testing.B) {
	d := open(b, b.TempDir())
	b.ResetTimer()
	last := appendBatches(b, d, 0, b.N)
	b.ReportMetric(float64(last)/b.Elapsed().Seconds(), "entries/s")
}

func fill100MiB(b *testing.B, d *Directory, last uint64) uint64 {
	return appendBatches(b, d, last, 100<<20/(64*100))
}

func BenchmarkUseSnapshotOf100MiB(b *testing.B) {
	d := open(b, b.TempDir())
	var last uint64
	for b.Loop() {
		b.StopTimer()
		last = fill100MiB(b, d, last)
		require.NoError(b, d.WriteSnapshot(last-100, text("")))
		b.StartTimer()
		require.NoError(b, d.UseSnapshot(HardState{}, last-100, true))
	}
}

func BenchmarkOpenAndLoad100MiB(b *testing.B) {
	d := open(b, b.TempDir())
	fill100MiB(b, d, 0)
	for b.Loop() {
		d = reopen(b, d)
		load(b, d)
	}
}
