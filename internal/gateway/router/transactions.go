package router

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strings"
	"time"

	"shardkv/client"
	"shardkv/internal/budget"
	"shardkv/internal/ctl/datafile"
)

// A transaction is the content of a POST. Its conditions and reads see the keys
// as they are just before its writes.
type transaction struct {
	conditions []condition
	reads      []string
	writes     []write
}

type condition struct {
	key   string
	holds func(client.Item) bool
}

type write struct {
	key, value string
	lifetime   time.Duration // 0 for none
	deletes    bool
}

func (h *handler) transact(x exchange) error {
	// Any web page can make a browser POST a form or plain text, but not JSON.
	if mediaType, _, _ := mime.ParseMediaType(x.r.Header.Get("Content-Type")); mediaType != "application/json" {
		return refuse(http.StatusUnsupportedMediaType, "a transaction is JSON; send the header Content-Type: application/json")
	}
	room := h.memory.NewShare()
	defer room.Release()
	content, err := h.receive(x, transactionContent, room)
	if err != nil {
		return err
	}
	size := len(content)
	// Windows tools start a file with a byte-order mark, which RFC 8259 lets a parser ignore.
	t, err := parseTransaction(strings.TrimPrefix(content, "\ufeff"))
	if err != nil {
		return refuse(http.StatusBadRequest, "%v", err)
	}
	items, err := h.commit(t, size, room)
	if err != nil {
		return err
	}
	x.w.Header().Set("Content-Type", "application/json")
	x.sendStatus(http.StatusOK)
	writeReads(x.content(), t.reads, items)
	return nil
}

var errNoRoom = errors.New("the values that were read do not fit")

// commit returns the items of t's reads, and makes room hold them beside a request
// of the given size. As in read, values that do not fit are dropped and read again.
func (h *handler) commit(t transaction, requestSize int, room *budget.Share) (items []client.Item, err error) {
	ctx, cancel := h.withTimeout()
	defer cancel()
	keys := append([]string{}, t.reads...)
	for _, c := range t.conditions {
		keys = append(keys, c.key)
	}
	for {
		var size int
		err := h.kv.Transact(ctx, func(tx *client.Tx) error {
			found, err := tx.GetItems(keys)
			if err != nil {
				return err
			}
			if size = requestSize + distinctBytes(keys, found); !room.Resize(counted(size)) {
				return errNoRoom
			}
			items = found[:len(t.reads)]
			return t.apply(tx, found[len(t.reads):])
		})
		if !errors.Is(err, errNoRoom) {
			return items, err
		}
		if counted(requestSize) > 0 {
			return nil, errBusy // To wait, it would have to give up the room that its own content is in.
		}
		items = nil
		if err := awaitRoom(ctx, room, size); err != nil {
			return nil, err
		}
	}
}

func distinctBytes(keys []string, items []client.Item) (bytes int) {
	seen := map[string]bool{}
	for i, key := range keys {
		if !seen[key] {
			seen[key] = true
			bytes += items[i].Size
		}
	}
	return bytes
}

// apply makes the writes, if each condition holds for the item with its index.
func (t transaction) apply(tx *client.Tx, items []client.Item) error {
	for i, c := range t.conditions {
		if !c.holds(items[i]) {
			return refuse(http.StatusPreconditionFailed, "conditions[%d] does not hold for %.80q, so nothing changed; read the key again", i, c.key)
		}
	}
	for _, w := range t.writes {
		switch {
		case w.deletes:
			tx.Delete(w.key)
		case w.lifetime != 0:
			tx.PutFor(w.key, w.value, w.lifetime)
		default:
			tx.Put(w.key, w.value)
		}
	}
	return nil
}

// writeReads puts each item on a line, as writePage does.
func writeReads(w io.Writer, keys []string, items []client.Item) {
	var encoder datafile.Encoder
	out, separator := bufio.NewWriter(w), "\n"
	fmt.Fprint(out, `{"reads": [`)
	for i, item := range items {
		fmt.Fprint(out, separator)
		separator = ",\n"
		encoder.StreamMember(out, "{", "key", keys[i])
		fmt.Fprintf(out, `, "exists": %t`, item.Found)
		if item.Found {
			encoder.StreamMember(out, ", ", "value", item.Value)
			encoder.StreamMember(out, ", ", "etag", formatTag(item.Tag))
		}
		if !item.Expires.IsZero() {
			encoder.StreamMember(out, ", ", "expires", datafile.FormatDeadline(item.Expires))
		}
		fmt.Fprint(out, "}")
	}
	fmt.Fprint(out, "\n]}\n")
	_ = out.Flush() // If this fails the JSON is unfinished, so the caller knows.
}
