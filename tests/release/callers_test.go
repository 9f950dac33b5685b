package release

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// A caller is one way in which users reach a cluster. Today's Go clients are callers.
type caller interface {
	Append(ctx context.Context, key, suffix string) error
	Get(ctx context.Context, key string) (string, error)
}

// A prompt is a client program that reads commands from a pipe.
type prompt struct {
	stdin  io.Writer
	output *bufio.Reader // both stdout and stderr
}

func startPrompt(t *testing.T, v version, program string, args ...string) prompt {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), v.path(t, program), args...)
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	cmd.Stderr = cmd.Stdout
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // The end of the test has killed it.
	return prompt{stdin: stdin, output: bufio.NewReader(stdout)}
}

// Append prints nothing unless it fails, so it is the next Get that sees a failure.
func (p prompt) Append(_ context.Context, key, suffix string) error {
	_, err := fmt.Fprintln(p.stdin, "append", key, suffix)
	return err
}

func (p prompt) Get(_ context.Context, key string) (string, error) {
	if _, err := fmt.Fprintln(p.stdin, "get", key); err != nil {
		return "", err
	}
	line, err := p.output.ReadString('\n')
	if err != nil {
		return "", err
	}
	value, found := strings.CutPrefix(strings.TrimSpace(line), "Got value: ")
	if !found {
		return "", fmt.Errorf("the client printed %q", line)
	}
	return value, nil
}

// A router is a router program, called over HTTP.
type router struct {
	url string
	// written has the last PUT of each key.
	written map[string]struct{ value, tag string }
}

func (d *deployment) startRouter(v version) *router {
	d.t.Helper()
	target := d.target()
	if d.controller != nil {
		target = []string{"--controller", d.controller.list()}
	}
	addr := v.start(d.t, "router", append(target, "--listen", "0")...).AwaitReady()
	return &router{url: "http://" + addr + "/v1/keys/", written: map[string]struct{ value, tag string }{}}
}

// Append is a PUT on the condition that the key still has the tag of the last
// one. It fails if a write was lost or repeated, or if a tag has changed.
func (r *router) Append(ctx context.Context, key, suffix string) error {
	last, exists := r.written[key]
	condition := http.Header{"If-None-Match": {"*"}}
	if exists {
		condition = http.Header{"If-Match": {last.tag}}
	}
	last.value += suffix
	var err error
	_, last.tag, err = r.call(ctx, http.MethodPut, key, last.value, condition)
	r.written[key] = last
	return err
}

func (r *router) Get(ctx context.Context, key string) (string, error) {
	value, _, err := r.call(ctx, http.MethodGet, key, "", http.Header{})
	return value, err
}

func (r *router) call(ctx context.Context, method, key, content string, header http.Header) (body, tag string, err error) {
	request, err := http.NewRequestWithContext(ctx, method, r.url+key, strings.NewReader(content))
	if err != nil {
		return "", "", err
	}
	request.Header = header
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s: %s %s", method, response.Status, answer)
	}
	return string(answer), response.Header.Get("ETag"), err
}
