package wal

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
)

const (
	temporarySuffix = ".tmp"

	fillBuffer = 64 << 10
	// syncInterval bounds a new file's unsynced bytes. A sync of the log may have
	// to wait for them all.
	syncInterval = 4 << 20
)

// numberedName makes names that sort as their numbers do.
func numberedName(prefix string, number uint64) string { return fmt.Sprintf("%s%020d", prefix, number) }

// numbersIn returns the numbers of those names that numberedName makes of prefix.
func numbersIn(names []string, prefix string) (numbers []uint64) {
	for _, name := range names {
		if number, err := strconv.ParseUint(strings.TrimPrefix(name, prefix), 10, 64); err == nil && name == numberedName(prefix, number) {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

// publish fills a temporary file and gives it its name, or else deletes it.
func (d *Directory) publish(file *os.File, name string, write func(io.Writer) error) error {
	err := fill(file, write)
	if err == nil {
		err = d.rename(file.Name(), name)
	}
	if err != nil {
		_ = os.Remove(file.Name()) // Or else the next start will.
	}
	return err
}

// fill writes, syncs and closes a file.
func fill(file *os.File, write func(io.Writer) error) error {
	defer file.Close()
	buffer := bufio.NewWriterSize(&syncingWriter{file: file}, fillBuffer)
	if err := write(buffer); err != nil {
		return err
	}
	if err := buffer.Flush(); err != nil {
		return err
	}
	return file.Sync()
}

// A syncingWriter syncs its file after every syncInterval bytes.
type syncingWriter struct {
	file     *os.File
	unsynced int
}

func (w *syncingWriter) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		var n int
		n, err = w.file.Write(p[written:min(len(p), written+syncInterval-w.unsynced)])
		written += n
		w.unsynced += n
		if err == nil && w.unsynced == syncInterval {
			w.unsynced, err = 0, w.file.Sync()
		}
	}
	return written, err
}

// remove ignores failures: a file that stays costs only space, until the next try.
func (d *Directory) remove(name string) {
	// A file's space is freed at its last close, which for a large one is slow.
	file, err := os.Open(d.file(name))
	_ = os.Remove(d.file(name))
	if err == nil {
		d.background.Go(func() { file.Close() })
	}
}

// rename durably gives a synced file its final name.
func (d *Directory) rename(path, name string) error {
	if err := os.Rename(path, d.file(name)); err != nil {
		return err
	}
	return d.dir.Sync()
}

func (d *Directory) names() ([]string, error) {
	files, err := os.ReadDir(d.path)
	names := make([]string, len(files))
	for i, file := range files {
		names[i] = file.Name()
	}
	return names, err
}
