package workload

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
)

// A Recorder appends to an acked file. It is safe for concurrent use.
type Recorder struct{ file *os.File }

// OpenRecorder creates an acked file, or continues one. It leaves any other
// file as it is.
func OpenRecorder(path string) (*Recorder, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file; name one to record the writes in", path)
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return nil, fmt.Errorf("%w; name a file that can be written", err)
	}
	r := &Recorder{file}
	if err := r.prepare(); err != nil {
		file.Close()
		return nil, err
	}
	return r, nil
}

// prepare makes the file start with a header, and end with a whole line.
func (r *Recorder) prepare() error {
	text, err := io.ReadAll(r.file)
	if err != nil {
		return err
	}
	acked, err := parseAcked(r.file.Name(), text)
	switch {
	case err != nil:
		return err
	case !acked.hasHeader:
		return r.append(line{Format: formatName, Version: formatVersion})
	case acked.Torn > 0:
		return r.file.Truncate(int64(len(text) - acked.Torn))
	case !bytes.HasSuffix(text, []byte("\n")):
		_, err = r.file.WriteString("\n")
	}
	return err
}

// Record notes an acknowledged write.
func (r *Recorder) Record(w Write) error {
	return r.append(line{Key: &w.Key, Value: &w.Value})
}

// append makes one unbuffered write, so that a kill loses no line and two
// writers never mix theirs.
func (r *Recorder) append(l line) error {
	encoded, err := json.Marshal(l)
	if err == nil {
		_, err = r.file.Write(append(encoded, '\n'))
	}
	return err
}

// Close syncs the file.
func (r *Recorder) Close() error {
	return cmp.Or(r.file.Sync(), r.file.Close())
}
