//go:build !race

package browser

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/tests/harness/flawed"
	"shardkv/tests/harness/process"
	"shardkv/tools/lab/site"
)

// A labSite is the built lab, on a plain file server and below its root.
type labSite struct {
	browser  context.Context
	dir, url string
	Seeds    string
	Puzzles  []struct{ Name string }
}

func TestLab(t *testing.T) {
	s := &labSite{browser: startBrowser(t), dir: filepath.Join(t.TempDir(), "lab")}
	require.NoError(t, site.Build(process.ModuleRoot(t), s.dir))
	manifest, err := os.ReadFile(filepath.Join(s.dir, "lab.json"))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(manifest, s))
	host := httptest.NewServer(http.FileServer(http.Dir(filepath.Dir(s.dir))))
	t.Cleanup(host.Close)
	s.url = host.URL + "/lab/"

	if *readme {
		s.takeReadmePicture(t)
		return
	}
	t.Run("every puzzle is solved by its last hint", s.testPuzzles)
	t.Run("a crash solves no puzzle", s.testCrash)
	t.Run("a run is repeated by going back, and by its link", s.testGoingBack)
	t.Run("bad links are explained", s.testBadLinks)
	t.Run("by keyboard in a narrow window", s.testKeyboard)
	t.Run("a laptop shows the messages and the prompt", s.testLaptop)
	t.Run("keys and values are text", s.testText)
	t.Run("a seed is the run that make replay prints", s.testSeed)
	t.Run("a failed seed opens at the wrong answer", s.testFailedSeed) // It spoils the site, so it is last.
}

// A labTab is the lab, open in a browser.
type labTab struct{ *tab }

func (s *labSite) open(t *testing.T, hash string) labTab {
	p := labTab{open(t, s.browser, s.url+hash)}
	p.idle()
	return p
}

// idle waits until the page has done all that it was asked.
func (p labTab) idle() {
	p.t.Helper()
	p.awaitThat("body", "an idle page", func(string) bool { return p.eval("document.body.ariaBusy") == "false" })
}

// follow goes to another run, as a link within the page does.
func (p labTab) follow(hash string) {
	p.eval(fmt.Sprintf("document.body.ariaBusy = true, location.hash = %q", hash))
	p.idle()
}

func (p labTab) click(selector string) {
	p.t.Helper()
	require.Equal(p.t, "1", p.count(selector), selector)
	p.eval(fmt.Sprintf("document.querySelector(%q).click()", selector))
	p.idle()
}

func (p labTab) typeAt(client, line string) {
	p.eval(fmt.Sprintf(`document.querySelector("#client").value = %q, document.querySelector("#command").focus()`, client))
	p.press(line, "\r")
	p.idle()
}

func (p labTab) stepUntil(selector, text string) {
	p.t.Helper()
	for steps := 0; !strings.Contains(p.text(selector), text); steps++ {
		require.Less(p.t, steps, 60, "%s never shows %q", selector, text)
		p.click("#step")
	}
}

// handle presses a button of the message whose text starts so.
func (p labTab) handle(button, message string) {
	p.t.Helper()
	p.click(fmt.Sprintf(`#messages [aria-label^="%s: %s"]`, button, message))
}

func (p labTab) cut(a, b string) {
	p.eval(fmt.Sprintf(`document.querySelector("#link-from").value = %q, document.querySelector("#link-to").value = %q`, a, b))
	p.click("#link-form > button")
}

func (p labTab) moveUntil(message string) {
	p.typeAt("x", "move bee K K")
	p.stepUntil("#messages", message)
}

func (p labTab) put(client, value string) {
	p.typeAt(client, "put kiwi "+value)
	p.stepUntil("#transcript", "put kiwi="+value+" was acknowledged")
}

func (p labTab) commitUnheard() {
	p.moveUntil("commit move")
	p.handle("Deliver", "commit move")
	p.cut("controller", "ant")
}

// solutions follow each puzzle's last hint. The expressions are for what the page
// says of that run, and of the same one with the rule on.
var solutions = map[string]struct {
	solve           func(labTab)
	wrong, withRule string
}{
	"changes": {func(p labTab) {
		p.moveUntil("chunk 1")
		p.handle("Delay", "chunk 1")
		p.put("x", "5")
		p.click("#check")
	}, `put kiwi=5 was acknowledged by ant at .* after move \d+ had sent kiwi; get kiwi at bee returned 4`, `last chunk, with kiwi=5`},
	"freeze": {func(p labTab) {
		p.moveUntil("last chunk")
		p.handle("Delay", "last chunk")
		p.put("x", "5")
		p.click("#check")
	}, `put kiwi=5 was acknowledged by ant at .* after move \d+'s last chunk; get kiwi at bee returned 4`, `bee applies put kiwi=5`},
	"frozen-reads": {func(p labTab) {
		p.commitUnheard()
		p.put("y", "5")
		p.typeAt("x", "get kiwi")
		p.stepUntil("#transcript", "Got value")
	}, `put kiwi=5 was acknowledged by bee .* get kiwi at ant returned 4, after move \d+ had committed`, `bee answers get kiwi with 5`},
	"timeout": {func(p labTab) {
		p.commitUnheard()
		for range 3 {
			p.click("#wait")
		}
		p.put("x", "5")
		p.click("#check")
	}, `put kiwi=5 was acknowledged by ant .* had committed; get kiwi at bee returned 4`, `bee applies put kiwi=5`},
	"early-delete": {func(p labTab) {
		p.moveUntil("commit move")
		p.typeAt("x", "move ant K K")
		p.click("#check")
	}, `get kiwi at ant returned "not found"`, `was aborted .* ant answers get kiwi with 4`},
	"staged": {func(p labTab) {
		p.moveUntil("chunk 1")
		p.handle("Delay", "chunk 1")
		p.stepUntil("#keyspace", "serving [K, K]")
		p.typeAt("y", "get kiwi")
		p.stepUntil("#transcript", "error")
	}, `get kiwi at bee returned "not found"`, `y get kiwi returned 4`},
	"retry": {func(p labTab) {
		p.typeAt("x", "append kiwi 2")
		p.click("#step")
		p.handle("Drop", "done")
		p.click("#check")
	}, `returned 422`, `ant has a record of append kiwi\+=2`},
	"records": {func(p labTab) {
		p.typeAt("x", "append kiwi 2")
		p.click("#step")
		p.cut("ant", "x")
		p.typeAt("x", "move bee K K")
		p.stepUntil("#transcript", "was acknowledged")
		p.click("#check")
	}, `get kiwi at bee returned 422`, `bee has a record of append kiwi\+=2`},
	"late": {func(p labTab) {
		p.typeAt("x", "put kiwi 5")
		p.handle("Repeat", "put kiwi=5")
		p.stepUntil("#transcript", "put kiwi=5 was acknowledged")
		p.put("x", "6")
		p.click("#check")
	}, `put kiwi=6 was acknowledged .* returned 5`, `ant refuses a late copy of put kiwi=5 .* get kiwi returned 6`},
	"lock-timeout": {func(p labTab) {
		p.typeAt("x", "transact apple 1 pear 2")
		p.stepUntil("#messages", "finish pear=2")
		p.handle("Delay", "finish")
		p.click("#wait")
		p.click("#wait")
		p.click("#check")
	}, `put pear=2 was acknowledged; get pear at bee returned green`, `commits the transaction, with pear=2 .* get pear returned 2`},
	"stamps": {func(p labTab) {
		p.typeAt("x", "transact apple 1 pear 2")
		p.stepUntil("#messages", "lock pear")
		p.handle("Repeat", "lock pear")
		p.stepUntil("#messages", "finish pear=2")
		p.handle("Repeat", "finish")
		p.typeAt("x", "put pear 3")
		p.stepUntil("#transcript", "put pear=3 was acknowledged")
		p.click("#check")
	}, `put pear=3 was acknowledged .* get pear at bee returned 2`, `bee locks pear.* bee locks pear.* get pear returned 3`},
}

func (s *labSite) testPuzzles(t *testing.T) {
	var names []string
	p := s.open(t, "")
	for _, puzzle := range s.Puzzles {
		names = append(names, puzzle.Name)
		p.follow("#puzzle=" + puzzle.Name)
		p.click("#check")
		require.Contains(t, p.text("#verdict"), "It survived", "%s needs the learner's help to go wrong", puzzle.Name)
		p.click("#back")

		require.Contains(t, solutions, puzzle.Name)
		solution := solutions[puzzle.Name]
		solution.solve(p)
		wrong, withRule, _ := strings.Cut(p.text("#verdict"), "Your schedule, with the rule on")
		assert.Regexp(t, "^Solved .*"+solution.wrong, wrong, puzzle.Name)
		assert.Regexp(t, solution.withRule, withRule, puzzle.Name)
		p.picture("lab-" + puzzle.Name)
	}
	assert.ElementsMatch(t, names, slices.Collect(maps.Keys(solutions)))
	assert.Equal(t, len(names), strings.Count(p.text("#choice"), "✓"))
}

func (s *labSite) testCrash(t *testing.T) {
	p := s.open(t, "#puzzle=freeze")
	p.click(`[aria-label="crash ant"]`)
	p.click("#check")
	assert.Regexp(t, "does not solve the puzzle.* ant crashed with apple in its memory", p.text("#verdict"))
}

func (s *labSite) testGoingBack(t *testing.T) {
	p := s.open(t, "")
	p.moveUntil("chunk 1")
	before := p.text("#stage")
	p.handle("Drop", "chunk 1")
	p.click("#wait")
	p.click("#back")
	p.click("#back")
	require.Equal(t, before, p.text("#stage"))

	p.handle("Repeat", "chunk 1") // This is another future, so the cluster starts anew.
	p.typeAt("y", "append kiwi 2")
	p.click("#play")
	p.await("#transcript", "append kiwi+=2 was acknowledged")
	p.click("#play")
	p.click("#share")
	p.await("#notice", "The link to this run is")
	assert.NotContains(t, p.text("#timeline"), "dropped")

	link, err := url.Parse(p.eval("location.href"))
	require.NoError(t, err)
	other := s.open(t, "#"+link.EscapedFragment())
	assert.Equal(t, p.text("main"), other.text("main"))
	assert.Empty(t, other.text("#notice"))
}

func (s *labSite) testBadLinks(t *testing.T) {
	p := s.open(t, "")
	for hash, notice := range map[string]string{
		"#build=0badc0de&run=step": "This link is from build 0badc0de",
		"#puzzle=none":             "does not have",
		"#seed=-1":                 "A seed is a whole number",
		"#run=" + strings.Repeat("step%0A", 1001): "at most 1000 steps",
	} {
		p.follow(hash)
		assert.Contains(t, p.text("#notice"), notice)
	}
}

func (s *labSite) testKeyboard(t *testing.T) {
	p := s.open(t, "#puzzle=retry")
	p.do(chromedp.EmulateViewport(360, 740))
	p.prefer("dark")
	toPrompt := "/" + kb.Backspace // chromedp types the slash, even though the page has taken the key.
	p.press(toPrompt, "append kiwi 2\r", kb.Escape, kb.ArrowRight)
	p.await("#messages", "done: append")
	for tabs := 0; !strings.HasPrefix(p.eval("document.activeElement.ariaLabel"), "Drop"); tabs++ {
		require.Less(t, tabs, 20, "Tab never reaches Drop")
		p.press("\t")
	}
	p.press("\r", "p")
	p.await("#transcript", "was acknowledged")
	p.press(toPrompt, "get kiwi\r", "\r", "\r", "\r")
	p.await("#verdict", "Solved")
	assert.Equal(t, "360", p.eval("document.documentElement.scrollWidth"))
	p.picture("lab-narrow")
}

func (s *labSite) testLaptop(t *testing.T) {
	p := s.open(t, "#run="+url.QueryEscape("x get apple\ny get kiwi\ny get pear"))
	p.do(chromedp.EmulateViewport(1366, 680))
	p.typeAt("x", "mvoe")
	for _, selector := range []string{"#messages li:last-child", "#command", "#refusal"} {
		assert.Equal(t, "true", p.eval(fmt.Sprintf(`((target) => {
			const { left, top, width, height } = target.getBoundingClientRect();
			return target.contains(document.elementFromPoint(left + width / 2, top + height / 2));
		})(document.querySelector(%q))`, selector)), "%s is in sight", selector)
	}
	p.press(kb.ArrowUp)
	assert.Equal(t, "mvoe", p.eval(`document.querySelector("#command").value`))
}

func (s *labSite) testText(t *testing.T) {
	p := s.open(t, "#run="+url.QueryEscape("x put <i>k</i> <img/src=x>\nx get <i>k</i>\ncheck"))
	assert.Contains(t, p.text("#servers"), "<i>k</i> = <img/src=x>")
	assert.Contains(t, p.text("#transcript"), "Got value: <img/src=x>")
	assert.Equal(t, "0", p.count("main i, main img"))
}

func (s *labSite) testSeed(t *testing.T) {
	replay := exec.Command("go", "run", "./tools/replay", "2")
	replay.Dir = process.ModuleRoot(t)
	printed, err := replay.Output()
	require.NoError(t, err)
	require.Contains(t, string(printed), "Seed 2 of build "+s.Seeds)

	p := s.open(t, "#seed=2&step=100000")
	assert.Contains(t, p.text("#verdict"), "This seed passes")
	// The last steps would differ, if anything before them did.
	squeeze := func(text string) string { return regexp.MustCompile(`->|→|[\s:]`).ReplaceAllString(text, "") }
	require.Greater(t, len(p.text("#timeline")), 1000)
	assert.Contains(t, squeeze(string(printed)), squeeze(p.text("#timeline")))
}

func (s *labSite) testFailedSeed(t *testing.T) {
	var packed bytes.Buffer
	packer, err := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	require.NoError(t, err)
	_, err = packer.Write(flawed.FaultTests(t, process.ModuleRoot(t)))
	require.NoError(t, err)
	require.NoError(t, packer.Close())
	require.NoError(t, os.WriteFile(filepath.Join(s.dir, s.Seeds+".bin"), packed.Bytes(), 0o644))

	p := s.open(t, "")
	for seed := 0; !strings.Contains(p.text("#verdict"), "A wrong answer about"); seed += 2 {
		require.Less(t, seed, 60, "no seed fails")
		p.follow(fmt.Sprint("#seed=", seed))
	}
	key := strings.TrimPrefix(p.text("#verdict h2"), "A wrong answer about ")
	assert.Contains(t, p.text("#timeline .present.wrong"), key)
	assert.Equal(t, "true", p.eval(fmt.Sprintf(`[...document.querySelectorAll(".server li b")].every((key) => key.textContent === %q)`, key)))
	p.picture("lab-failed-seed")
}

func (s *labSite) takeReadmePicture(t *testing.T) {
	p := s.open(t, "#puzzle=freeze")
	p.prefer("light")
	p.do(chromedp.EmulateViewport(1440, 860))
	solutions["freeze"].solve(p)
	p.click("#back")
	p.click("#back")
	picture := shrink(t, p.screenshot())
	require.Less(t, len(picture), maxPictureBytes)
	require.NoError(t, os.WriteFile(filepath.Join(process.ModuleRoot(t), "docs", "learn", "lab.png"), picture, 0o644))
}
