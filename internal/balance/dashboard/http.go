package dashboard

import (
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"strconv"
	"strings"

	"shardkv/internal/protocol"
)

//go:embed page
var page embed.FS

// The last directive makes a browser refuse to parse any string as markup.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

func (d *Dashboard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", contentSecurityPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	switch {
	case d.isRebound(r):
		refuse(w, http.StatusForbidden, fmt.Errorf("a dashboard on loopback does not answer to the host %.80q; call it as localhost or 127.0.0.1", r.Host))
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		header.Set("Allow", "GET, HEAD")
		refuse(w, http.StatusMethodNotAllowed, errors.New("the dashboard only reads; change the cluster with commands at the client, such as move"))
	case r.URL.Path == "/dashboard/view":
		d.serveView(w, r.URL.Query())
	case r.URL.Path == "/dashboard/find":
		d.serveFind(w, r.URL.Query())
	case r.URL.Path == "/dashboard/siblings":
		send(w, http.StatusOK, d.siblings(r.Context()))
	default:
		serveFile(w, r)
	}
}

// isRebound detects a site that has pointed its own name at 127.0.0.1, to
// become the dashboard's origin. That name then shows in Host.
func (d *Dashboard) isRebound(r *http.Request) bool {
	local, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	if !ok || !local.IP.IsLoopback() || r.Host == "" {
		return false
	}
	name := hostName(r.Host)
	if _, err := netip.ParseAddr(name); err == nil {
		return false // Only a name can be pointed elsewhere.
	}
	return name != "localhost" && name != hostName(d.options.Listen)
}

func hostName(hostPort string) string {
	return strings.ToLower((&url.URL{Host: hostPort}).Hostname())
}

func serveFile(w http.ResponseWriter, r *http.Request) {
	name, ours := strings.CutPrefix(r.URL.Path, "/dashboard/")
	if r.URL.Path == "/" {
		name, ours = "index.html", true
	}
	content, err := fs.ReadFile(page, "page/"+name)
	if !ours || err != nil {
		refuse(w, http.StatusNotFound, fmt.Errorf("there is nothing at %.80q; the dashboard is at /", r.URL.Path))
		return
	}
	w.Header().Set("Content-Type", contentType(name))
	_, _ = w.Write(content) // The page has gone.
}

// contentType does not ask package mime, which lets the machine's own tables override it.
func contentType(name string) string {
	return map[string]string{".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}[path.Ext(name)] + "; charset=utf-8"
}

func (d *Dashboard) serveView(w http.ResponseWriter, query url.Values) {
	var shown window
	for name, field := range map[string]*int{"first": &shown.First, "count": &shown.Count, "columns": &shown.columns} {
		number, err := strconv.ParseUint(query.Get(name), 10, 31)
		if err != nil && query.Has(name) {
			refuse(w, http.StatusBadRequest, fmt.Errorf("%s must be a whole number, not %.40q", name, query.Get(name)))
			return
		}
		*field = int(number)
	}
	s, err := d.snapshot()
	if err != nil {
		refuse(w, http.StatusServiceUnavailable, err)
		return
	}
	send(w, http.StatusOK, d.view(s, shown))
}

func (d *Dashboard) serveFind(w http.ResponseWriter, query url.Values) {
	key, err := parseKey(query.Get("key"))
	if err != nil {
		refuse(w, http.StatusBadRequest, err)
		return
	}
	s, err := d.snapshot()
	if err != nil {
		refuse(w, http.StatusServiceUnavailable, err)
		return
	}
	send(w, http.StatusOK, s.find(key))
}

type problem struct {
	Error  string `json:"error"`
	Leader string `json:"leader,omitempty"` // of the controller's group, if this member follows one
}

func refuse(w http.ResponseWriter, status int, err error) {
	body := problem{Error: sentence(err.Error())}
	if refusal, ok := errors.AsType[*protocol.Refusal](err); ok {
		body.Leader = label(refusal.Leader)
	}
	send(w, status, body)
}

func send[T view | finding | problem | []sibling](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // The page has gone.
}
