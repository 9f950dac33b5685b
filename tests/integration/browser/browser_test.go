//go:build !race

package browser

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/tests/harness/cluster"
)

var pictures = flag.String("pictures", "", "a directory in which to save what the tests see")

// startBrowser skips the test for want of Chromium, except in CI, which installs it.
func startBrowser(t *testing.T) context.Context {
	path, err := exec.LookPath("chromium")
	if err != nil {
		require.NotEqual(t, "true", os.Getenv("CI"), "%v; install it to run this test", err)
		t.Skipf("%v; install it to run this test", err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-lcd-text", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	browser, closeBrowser := chromedp.NewContext(allocator)
	t.Cleanup(closeBrowser)
	require.NoError(t, chromedp.Do(browser))
	return browser
}

// A tab is a page, open in a browser.
type tab struct {
	t   *testing.T
	ctx context.Context
}

// open loads a page. The test fails if that throws, or breaks its content security policy.
func open(t *testing.T, browser context.Context, url string) *tab {
	ctx, closeTab := chromedp.NewContext(browser, chromedp.WithNewWindow(true))
	var listening sync.WaitGroup
	t.Cleanup(func() { closeTab(); listening.Wait() })
	messages := chromedp.Console(ctx)
	listening.Go(func() {
		for message, err := range messages {
			if err == nil {
				assert.Regexp(t, `^Failed to load resource: (net::|.* status of (400|503))`, message.Text)
			}
		}
	})
	page := &tab{t, ctx}
	t.Cleanup(func() {
		if t.Failed() {
			page.picture(filepath.Base(t.Name()))
		}
	})
	page.do(chromedp.EmulateViewport(1280, 960), chromedp.Navigate(url))
	return page
}

func (p *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, cluster.Timeout)
	defer cancel()
	require.NoError(p.t, chromedp.Do(ctx, steps...))
}

func (p *tab) press(keys ...string) { p.do(chromedp.KeyEvent(strings.Join(keys, ""))) }

func (p *tab) eval(expression string) string {
	p.t.Helper()
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	require.NoError(p.t, err)
	return value
}

// text returns what an element shows, with one space between its words.
func (p *tab) text(selector string) string {
	return strings.Join(strings.Fields(p.eval(fmt.Sprintf("document.querySelector(%q)?.innerText", selector))), " ")
}

func (p *tab) count(selector string) string {
	return p.eval(fmt.Sprintf("document.querySelectorAll(%q).length", selector))
}

// await waits until an element shows some text.
func (p *tab) await(selector, text string) {
	p.t.Helper()
	p.awaitThat(selector, text, func(shown string) bool { return strings.Contains(shown, text) })
}

func (p *tab) awaitThat(selector, what string, holds func(shown string) bool) {
	p.t.Helper()
	deadline, polls := time.Now().Add(cluster.Timeout), time.Tick(cluster.Poll)
	for shown := p.text(selector); !holds(shown); shown = p.text(selector) {
		require.True(p.t, (<-polls).Before(deadline), "%s shows %q, without %q", selector, shown, what)
	}
}

// find types a key into the box, in place of what was there.
func (p *tab) find(key string) {
	p.eval(`document.querySelector("#key").focus(), document.querySelector("#key").select()`)
	p.press(key, "\r")
}

func (p *tab) prefer(scheme string) {
	_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	require.NoError(p.t, err)
}

func (p *tab) screenshot() []byte {
	png, err := chromedp.Run(p.ctx, chromedp.FullScreenshot(100)) // at this quality, a PNG
	require.NoError(p.t, err)
	return png
}

// picture saves the page for a person to look at, if one has asked.
func (p *tab) picture(name string) {
	if *pictures != "" {
		require.NoError(p.t, os.WriteFile(filepath.Join(*pictures, name+".png"), p.screenshot(), 0o644))
	}
}
