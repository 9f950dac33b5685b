package router

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"shardkv/client"
	"shardkv/common"
	"shardkv/internal/budget"
	"shardkv/internal/ext/metrics"
	"shardkv/internal/security/reload"
	"shardkv/internal/security/token"
)

const (
	scanPath         = "/v1/keys"
	keysPath         = scanPath + "/"
	transactionsPath = "/v1/transactions"
	changesPath      = "/v1/changes"
)

// A handler answers HTTP requests. It does without http.ServeMux, which would
// redirect a key that holds "//" or "..".
type handler struct {
	life    context.Context
	kv      *client.ShardKvClient
	logger  *slog.Logger
	timeout time.Duration
	hosts   hostGuard
	token   *token.Token
	scrape  http.Handler
	meters  requestMeters
	memory  *budget.Pool // for large values
	health  healthCheck

	credentials reload.Credentials

	stopping  context.Context // ends when a shutdown begins, which would wait for ever for a stream
	followers atomic.Int64
}

// requestMeters has a meter for each kind of request.
type requestMeters struct{ get, put, delete, scan, transaction, changes, other *metrics.Meter }

func newHandler(life, stopping context.Context, bound net.Addr, options Options, m *metrics.Router) *handler {
	meter := func(kind string) *metrics.Meter { return m.Meter("http", kind) }
	return &handler{
		life: life, stopping: stopping, kv: options.Client, logger: options.Logger, timeout: options.Timeout,
		hosts: newHostGuard(options.Listen, bound), token: options.Token, memory: budget.NewPool(largeValueBudget),
		credentials: options.Credentials, scrape: m, meters: requestMeters{meter("get"), meter("put"), meter("delete"), meter("scan"), meter("transaction"), meter("changes"), meter("other")},
	}
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	began, outcome := time.Now(), metrics.OK
	setBrowserHeaders(w.Header())
	x := exchange{w: w, r: r, timeout: h.timeout}
	if err := h.route(x); err != nil {
		p := asProblem(err)
		h.logger.Debug("refused a request", "method", r.Method, "status", p.Status, "detail", p.Detail, "event", "refused")
		x.sendProblem(p)
		outcome = p.outcome()
	}
	h.meters.of(r).Record(outcome, began)
}

func (m requestMeters) of(r *http.Request) *metrics.Meter {
	switch path := routePath(r); {
	case path == scanPath:
		return m.scan
	case path == transactionsPath:
		return m.transaction
	case path == changesPath:
		return m.changes
	case !strings.HasPrefix(path, keysPath):
	case isRead(r):
		return m.get
	case r.Method == http.MethodPut:
		return m.put
	case r.Method == http.MethodDelete:
		return m.delete
	}
	return m.other
}

// routePath returns the request's path, decoded. An escaped slash is part of a
// name and separates nothing. So a path with one before the key stays escaped,
// and matches no route. Otherwise it could pass a proxy that guards /v1/keys/.
func routePath(r *http.Request) string {
	keyIndex := strings.Count(keysPath, "/")
	for i, segment := range strings.SplitN(r.URL.RawPath, "/", keyIndex+1) {
		if i < keyIndex && strings.Contains(strings.ToUpper(segment), "%2F") {
			return r.URL.RawPath
		}
	}
	return r.URL.Path
}

func isRead(r *http.Request) bool { return r.Method == http.MethodGet || r.Method == http.MethodHead }

func (h *handler) route(x exchange) error {
	path := routePath(x.r)
	if err := h.hosts.check(x.r.Host); err != nil {
		return err
	}
	if path != metrics.HealthPath { // A probe has no token.
		if err := h.authorize(x); err != nil {
			return err
		}
	}
	if key, ok := strings.CutPrefix(path, keysPath); ok {
		return h.routeKey(x, key)
	}
	switch {
	case path == transactionsPath && x.r.Method == http.MethodPost:
		return h.transact(x)
	case path == transactionsPath:
		return notAllowed(x, "POST")
	case path == changesPath && x.r.Method == http.MethodGet:
		return h.changes(x)
	case path == changesPath:
		return notAllowed(x, "GET")
	case path != scanPath && path != metrics.HealthPath && path != metrics.Path:
		return refuse(http.StatusNotFound, "no route for %.80q; use %s{key}, %s, %s, %s, %s or %s",
			path, keysPath, scanPath, transactionsPath, changesPath, metrics.HealthPath, metrics.Path)
	case !isRead(x.r):
		return notAllowed(x, "GET, HEAD")
	case path == scanPath:
		return h.scan(x)
	case path == metrics.Path:
		h.scrape.ServeHTTP(x.w, x.r)
	default:
		x.sendJSON(http.StatusOK, "application/json", h.health.report(h.life, h.kv).encode(h.credentials.Warnings()))
	}
	return nil
}

func (h *handler) routeKey(x exchange, key string) error {
	var serve func(exchange, string, preconditions) error
	switch x.r.Method {
	case http.MethodGet, http.MethodHead:
		serve = h.get
	case http.MethodPut:
		serve = h.put
	case http.MethodDelete:
		serve = h.delete
	default:
		return notAllowed(x, "GET, HEAD, PUT, DELETE")
	}
	if key == "" {
		return refuse(http.StatusBadRequest, "the key is empty; put it after %s", keysPath)
	}
	if len(key) > common.MaxKeyBytes {
		return refuse(http.StatusRequestURITooLong, "a key of %d bytes is over the limit of %d; use a shorter one", len(key), common.MaxKeyBytes)
	}
	conditions, err := parsePreconditions(x.r.Header)
	if err != nil {
		return err
	}
	return serve(x, key, conditions)
}

func notAllowed(x exchange, allowed string) error {
	x.w.Header().Set("Allow", allowed)
	return refuse(http.StatusMethodNotAllowed, "%.20q is not allowed here; use one of %s", x.r.Method, allowed)
}

// withTimeout returns the context for one wait for the cluster. It is not derived
// from the request's context, because that ends when a caller closes its sending
// half, although the caller may still be waiting for the answer.
func (h *handler) withTimeout() (context.Context, context.CancelFunc) {
	return context.WithTimeout(h.life, h.timeout)
}

// authorize checks the bearer token (RFC 6750), if the router has one.
func (h *handler) authorize(x exchange) error {
	if h.token == nil {
		return nil
	}
	const challenge = `Bearer realm="shardkv"`
	scheme, guess, _ := strings.Cut(x.r.Header.Get("Authorization"), " ")
	guess = strings.TrimSpace(guess)
	switch {
	case !strings.EqualFold(scheme, "Bearer") || guess == "":
		x.w.Header().Set("WWW-Authenticate", challenge)
		return refuse(http.StatusUnauthorized, "the token is missing; send it in the header Authorization: Bearer TOKEN")
	case !h.token.Matches(guess):
		x.w.Header().Set("WWW-Authenticate", challenge+`, error="invalid_token"`)
		return refuse(http.StatusUnauthorized, "the token is wrong; send the one in the router's --token-file")
	}
	return nil
}
