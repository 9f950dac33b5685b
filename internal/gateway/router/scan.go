package router

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"

	"shardkv/client"
	"shardkv/common"
	"shardkv/internal/budget"
	"shardkv/internal/ctl/datafile"
)

// scan answers with one page of keys.
func (h *handler) scan(x exchange) error {
	request, err := parseScan(x.r.URL.RawQuery)
	if err != nil {
		return err
	}
	room := h.memory.NewShare()
	defer room.Release()
	page, err := h.readPage(request, room)
	if err != nil {
		return err
	}
	x.w.Header().Set("Content-Type", "application/json")
	x.sendStatus(http.StatusOK)
	writePage(x.content(), page, request.KeysOnly)
	return nil
}

// parseScan refuses a parameter that it does not know, since to ignore a
// misspelt prefix would list every key. An empty one counts as left out.
func parseScan(rawQuery string) (r client.PageRequest, err error) {
	err = parseQuery(rawQuery, func(name, value string) error { return setParameter(&r, name, value) })
	return r, err
}

func parseQuery(rawQuery string, set func(name, value string) error) error {
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return refuse(http.StatusBadRequest, "the query is malformed (%v); percent-encode each parameter", err)
	}
	for name, values := range query {
		if len(values) > 1 {
			return refuse(http.StatusBadRequest, "the parameter %.40q is repeated; give it once", name)
		}
		if err := set(name, values[0]); err != nil {
			return err
		}
	}
	return nil
}

func setParameter(r *client.PageRequest, name, value string) (err error) {
	switch name {
	case "prefix":
		r.Prefix = value
	case "from":
		r.From = value
	case "to":
		r.To = value
	case "cursor":
		r.Cursor = client.Cursor(value)
	case "limit":
		r.Limit, err = strconv.Atoi(value)
		if value != "" && (err != nil || r.Limit < 1 || r.Limit > common.MaxBatchKeys) {
			return refuse(http.StatusBadRequest, "limit must be a number from 1 to %d, not %.40q", common.MaxBatchKeys, value)
		}
	case "keys_only": // Its name alone says true.
		if r.KeysOnly, err = strconv.ParseBool(cmp.Or(value, "true")); err != nil {
			return refuse(http.StatusBadRequest, "keys_only must be true or false, not %.40q", value)
		}
	default:
		return refuse(http.StatusBadRequest, "no parameter is called %.40q; use prefix, from, to, cursor, limit or keys_only", name)
	}
	return nil
}

// readPage returns a page, and makes room hold it. The size of a page is known only
// once it has been read. So a page that does not fit is dropped, and is read again
// when there is room for that size.
func (h *handler) readPage(request client.PageRequest, room *budget.Share) (client.Page, error) {
	ctx, cancel := h.withTimeout()
	defer cancel()
	for {
		page, err := h.kv.ScanPage(ctx, request)
		size := footprint(page)
		if err != nil || room.Resize(counted(size)) {
			return page, err
		}
		if err := awaitRoom(ctx, room, size); err != nil {
			return client.Page{}, err
		}
	}
}

func footprint(page client.Page) (bytes int) {
	for _, entry := range page.Entries {
		bytes += len(entry.Key) + len(entry.Value) + entryOverhead
	}
	return bytes
}

// writePage puts each entry on a line.
func writePage(w io.Writer, page client.Page, keysOnly bool) {
	var encoder datafile.Encoder
	out, separator := bufio.NewWriter(w), "\n"
	fmt.Fprint(out, `{"entries": [`)
	for _, entry := range page.Entries {
		fmt.Fprint(out, separator)
		separator = ",\n"
		if keysOnly {
			encoder.Stream(out, entry.Key, nil)
		} else {
			encoder.Stream(out, entry.Key, &entry.Value)
		}
	}
	fmt.Fprintf(out, "\n], \"next_cursor\": %q}\n", page.Next) // A cursor needs no escapes.
	_ = out.Flush()                                            // If this fails the JSON is unfinished, so the caller knows.
}
