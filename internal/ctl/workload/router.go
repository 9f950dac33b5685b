package workload

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"shardkv/client"
	"shardkv/common"
	"shardkv/internal/rpc"
	"shardkv/internal/security/token"
)

// requestTimeout outlasts a router's own 10 s, so that its reason is heard.
const requestTimeout = 15 * time.Second

// A Router is a Store behind a router's HTTP routes.
type Router struct {
	base      string
	http      *http.Client
	transport *http.Transport

	Token *token.Token // if the router asks for one
}

// NewRouter takes a router's URL, or just its address.
func NewRouter(server string) (*Router, error) {
	if addr, err := rpc.ParseAddress(server); err == nil {
		server = "http://" + addr
	}
	u, err := url.Parse(server)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || strings.ContainsAny(server, "?#@") {
		return nil, fmt.Errorf("%.80q is not a router's URL; write one such as http://127.0.0.1:7000", server)
	}
	transport := &http.Transport{MaxIdleConnsPerHost: workers}
	return &Router{base: strings.TrimRight(server, "/"), transport: transport, http: &http.Client{
		Transport: transport,
		Timeout:   requestTimeout,
		// Following a redirect can turn a PUT into a GET.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// Trust adds the CA in a PEM file to the system's, for an https URL.
func (r *Router) Trust(path string) error {
	pem, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("cannot read the CA's certificate: %w; name a directory that kvctl certs made", err)
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if !roots.AppendCertsFromPEM(pem) {
		return fmt.Errorf("%s holds no PEM certificate; copy the CA's there", path)
	}
	r.transport.TLSClientConfig = &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: roots}
	return nil
}

// Get returns the value of key, or client.ErrNotFound.
func (r *Router) Get(ctx context.Context, key string) (string, error) {
	status, content, err := r.call(ctx, http.MethodGet, key, "", http.StatusOK, http.StatusNotFound)
	if status == http.StatusNotFound {
		return "", client.ErrNotFound
	}
	return string(content), err
}

// Put sets the value of key.
func (r *Router) Put(ctx context.Context, key, value string) error {
	_, _, err := r.call(ctx, http.MethodPut, key, value, http.StatusCreated, http.StatusNoContent)
	return err
}

// Close drops the idle connections.
func (r *Router) Close() error {
	r.http.CloseIdleConnections()
	return nil
}

// call makes one request, and fails unless its status is one of those expected.
func (r *Router) call(ctx context.Context, method, key, value string, expected ...int) (status int, content []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, method, r.base+"/v1/keys/"+url.PathEscape(key), strings.NewReader(value))
	if err != nil {
		return 0, nil, err
	}
	if r.Token != nil {
		request.Header.Set("Authorization", "Bearer "+r.Token.Reveal())
	}
	response, err := r.http.Do(request)
	if err != nil {
		return 0, nil, r.unanswered(err)
	}
	defer response.Body.Close()
	if content, err = io.ReadAll(io.LimitReader(response.Body, common.MaxValueBytes+1)); err != nil {
		return 0, nil, r.unanswered(err)
	}
	if slices.Contains(expected, response.StatusCode) {
		return response.StatusCode, content, nil
	}
	return 0, nil, fmt.Errorf("%s answered %d: %.400s", r.base, response.StatusCode, r.explain(response.StatusCode, content))
}

func (r *Router) explain(status int, content []byte) string {
	var problem struct{ Detail string }
	switch {
	case status == http.StatusUnauthorized && r.Token == nil:
		return "the token is missing; give --token-file"
	case json.Unmarshal(content, &problem) == nil && problem.Detail != "":
		return problem.Detail
	case status == http.StatusBadRequest && strings.HasPrefix(r.base, "http:"):
		return "check that it is a router, and write https:// if it serves TLS"
	}
	return "check that it is a router"
}

func (r *Router) unanswered(err error) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	}
	if distrust, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("cannot trust %s (%w); give --certs-dir with its CA, and call it by a name in its certificate", r.base, distrust.Err)
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return fmt.Errorf("%s does not serve TLS; write http://", r.base)
	}
	return fmt.Errorf("no answer from %s (%s); check that a router listens there", r.base, rpc.Reason(err))
}
