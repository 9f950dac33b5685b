package router

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"

	"shardkv/client"
	"shardkv/common"
	"shardkv/internal/entryjson"
)

// scan answers with one page of keys.
func (h *handler) scan(x exchange) error {
	request, err := parseScan(x.r.URL.RawQuery)
	if err != nil {
		return err
	}
	room := h.budget.share()
	defer room.release()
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
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return r, refuse(http.StatusBadRequest, "the query is malformed (%v); percent-encode each parameter", err)
	}
	for name, values := range query {
		if len(values) > 1 {
			return r, refuse(http.StatusBadRequest, "the parameter %.40q is repeated; give it once", name)
		}
		if err := setParameter(&r, name, values[0]); err != nil {
			return r, err
		}
	}
	return r, nil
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
		if r.Limit, err = strconv.Atoi(value); value != "" && (err != nil || r.Limit < 1 || r.Limit > common.MaxBatchKeys) {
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

// readPage returns a page that has room. Only reading tells a page's size, so
// one that does not fit is dropped, and read again when it would.
func (h *handler) readPage(request client.PageRequest, room *share) (client.Page, error) {
	ctx, cancel := h.patience()
	defer cancel()
	for {
		page, err := h.kv.ScanPage(ctx, request)
		size := footprint(page)
		if err != nil || room.resize(size) {
			return page, err
		}
		room.release()
		if err := room.await(ctx, size); err != nil {
			return client.Page{}, err
		}
	}
}

// footprint is the memory that a page takes while it is sent: its entries, and
// the JSON of one of them.
func footprint(page client.Page) int {
	total, largest := 0, 0
	for _, entry := range page.Entries {
		size := len(entry.Key) + len(entry.Value) + entryOverhead
		total, largest = total+size, max(largest, size)
	}
	return total + largest*maxJSONGrowth
}

// writePage puts each entry on a line. If the caller goes away it stops, short
// of the closing brace.
func writePage(w io.Writer, page client.Page, keysOnly bool) {
	out := bufio.NewWriter(w)
	defer out.Flush() //nolint:errcheck // There is nobody left to tell.
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	fmt.Fprint(out, `{"entries":[`)
	for i, entry := range page.Entries {
		if i > 0 {
			fmt.Fprint(out, ",")
		}
		encoded := entryjson.New(entry.Key, entry.Value)
		if keysOnly {
			encoded = entryjson.Key(entry.Key)
		}
		if encoder.Encode(encoded) != nil {
			return
		}
	}
	fmt.Fprintf(out, "],\"next_cursor\":%q}\n", page.Next) // A cursor needs no escapes.
}
