package router

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"shardkv/client"
	"shardkv/common"
	"shardkv/internal/budget"
	"shardkv/internal/ctl/datafile"
)

// expiresHeader has a key's deadline. The standard Expires header is about caches,
// and has only whole seconds.
const expiresHeader = "Shardkv-Expires"

// get answers GET and HEAD. A missing key is a 404 whatever the conditions say
// (RFC 9110, 13.2.1).
func (h *handler) get(x exchange, key string, conditions preconditions) error {
	ctx, cancel := h.withTimeout()
	defer cancel()
	room := h.memory.NewShare()
	defer room.Release()
	item, err := h.read(ctx, x.r.Method, key, room)
	if err != nil {
		return err
	}
	if !item.Found {
		return noSuchKey(key)
	}
	x.w.Header().Set("ETag", formatTag(item.Tag))
	if !item.Expires.IsZero() {
		x.w.Header().Set(expiresHeader, datafile.FormatDeadline(item.Expires))
	}
	switch {
	case conditions.failsIfMatch(item.Tag):
		return conditionFailed(key)
	case conditions.failsIfNoneMatch(item.Tag):
		x.sendStatus(http.StatusNotModified)
	default:
		x.w.Header().Set("Content-Disposition", "attachment")
		x.send(http.StatusOK, "application/octet-stream", item.Size, item.Value)
	}
	return nil
}

// read returns an item, and makes room hold its value. The size of a value is known
// only once it has been read. So a value that does not fit is dropped, and is read
// again when there is room for the largest possible value.
func (h *handler) read(ctx context.Context, method, key string, room *budget.Share) (client.Item, error) {
	if method == http.MethodHead {
		return only(h.kv.StatItems(ctx, []string{key}))
	}
	item, err := only(h.kv.GetItems(ctx, []string{key}))
	if err != nil || room.Resize(counted(item.Size)) {
		return item, err
	}
	if err := awaitRoom(ctx, room, common.MaxValueBytes); err != nil {
		return client.Item{}, err
	}
	item, err = only(h.kv.GetItems(ctx, []string{key}))
	room.Resize(counted(item.Size))
	return item, err
}

func only(items []client.Item, err error) (client.Item, error) {
	if err != nil {
		return client.Item{}, err
	}
	return items[0], nil
}

func (h *handler) put(x exchange, key string, conditions preconditions) error {
	if asksForLifetime(x.r) {
		return refuse(http.StatusBadRequest, `a PUT cannot set a lifetime; POST to %s, with a "lifetime" in the write`, transactionsPath)
	}
	room := h.memory.NewShare()
	defer room.Release()
	value, err := h.receive(x, valueContent, room)
	if err != nil {
		return err
	}

	ctx, cancel := h.withTimeout()
	defer cancel()
	tag, replaced, err := h.kv.PutIf(ctx, key, value, conditions.forWrite())
	if errors.Is(err, client.ErrConditionFailed) {
		return conditionFailed(key)
	} else if err != nil {
		return err
	}
	x.w.Header().Set("ETag", formatTag(tag))
	if replaced {
		x.sendStatus(http.StatusNoContent)
	} else {
		x.sendStatus(http.StatusCreated)
	}
	return nil
}

// asksForLifetime recognizes the likely guesses. To ignore one, like any other
// parameter or header, would keep for ever a key that was meant to go.
func asksForLifetime(r *http.Request) bool {
	return r.Header.Get(expiresHeader) != "" ||
		r.URL.RawQuery != "" && slices.ContainsFunc([]string{"lifetime", "ttl", "expires"}, r.URL.Query().Has)
}

// receive returns the request's content, and makes room hold it.
func (h *handler) receive(x exchange, kind contentKind, room *budget.Share) (string, error) {
	if err := checkContent(x.r, kind); err != nil {
		return "", err
	}
	content, err := x.receive(kind, func(size int) error {
		ctx, cancel := h.withTimeout()
		defer cancel()
		return awaitRoom(ctx, room, kind.copies*size)
	})
	room.Resize(kind.copies * counted(len(content)))
	return content, err
}

// checkContent refuses content that is not simply the whole value.
func checkContent(r *http.Request, kind contentKind) error {
	isEncoded := func(coding string) bool { return coding != "" && !strings.EqualFold(coding, "identity") }
	// A header may come on several lines, and Header.Get returns only the first.
	switch {
	case r.ContentLength > int64(kind.maxBytes):
		return kind.tooLarge()
	case strings.Join(r.Header.Values("Content-Range"), "") != "":
		return refuse(http.StatusBadRequest, "part of a value cannot be written; send all of it, without Content-Range")
	case slices.ContainsFunc(r.Header.Values("Content-Encoding"), isEncoded):
		return refuse(http.StatusUnsupportedMediaType, "a value is stored as it is sent; leave out Content-Encoding")
	}
	return nil
}

func (h *handler) delete(x exchange, key string, conditions preconditions) error {
	ctx, cancel := h.withTimeout()
	defer cancel()
	err := h.kv.DeleteIf(ctx, key, conditions.forWrite())
	switch {
	case err == nil:
		x.sendStatus(http.StatusNoContent)
	case errors.Is(err, client.ErrNotFound):
		return noSuchKey(key)
	case errors.Is(err, client.ErrConditionFailed):
		// As in get, a 404 comes before a 412.
		if item, err := only(h.kv.StatItems(ctx, []string{key})); err == nil && !item.Found {
			return noSuchKey(key)
		}
		return conditionFailed(key)
	}
	return err
}

func noSuchKey(key string) error {
	return refuse(http.StatusNotFound, "no such key: %.80q", key)
}

func conditionFailed(key string) error {
	return refuse(http.StatusPreconditionFailed, "the condition does not hold for %.80q, so nothing changed; read it again for its current ETag", key)
}
