//go:build e2e

package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/proto"
)

// startBrowser runs Chromium until the test ends.
func startBrowser(t *testing.T) *rod.Browser {
	names := []string{"chromium", "chromium-browser", "google-chrome"}
	if name := os.Getenv("CHROMIUM"); name != "" {
		names = []string{name}
	}
	var path string
	for _, name := range names {
		found, _ := exec.LookPath(name)
		path = cmp.Or(path, found)
	}
	if path == "" {
		t.Fatalf("found none of %q: install Chromium, or set CHROMIUM to its path", names)
	}

	// Not t.TempDir, which fails the test if a child of Chromium is still writing.
	profile, err := os.MkdirTemp("", "wakeq-chromium")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(profile) })
	flags := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--remote-debugging-port=0", "--user-data-dir=" + profile,
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--disable-features=BackForwardCache", // Back then depends on the page's headers, as it does after some minutes
	}
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox") // it does not start as root otherwise
	}
	cmd := exec.CommandContext(t.Context(), path, flags...)
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(os.Interrupt) }, 10*time.Second
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })

	var address []string // a port and a path
	eventually(t, "Chromium listens", func() bool {
		text, _ := os.ReadFile(filepath.Join(profile, "DevToolsActivePort"))
		address = strings.Fields(string(text))
		return len(address) == 2
	})
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	browser := rod.New().Context(ctx).NoDefaultDevice().ControlURL("ws://127.0.0.1:" + address[0] + address[1])
	if err := browser.Connect(); err != nil {
		t.Fatal(err)
	}
	return browser
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// A tab is a page of the browser, whose failures are the test's.
type tab struct {
	*rod.Page
	t *testing.T
}

// These avoid rod's own waits, which need the page's JavaScript.

func (p tab) call(request interface{ Call(proto.Client) error }) {
	p.t.Helper()
	if err := request.Call(p); err != nil {
		p.t.Fatal(err)
	}
}

func (p tab) open(url string) {
	loaded := p.WaitNavigation(proto.PageLifecycleEventNameLoad)
	p.MustNavigate(url)
	loaded()
}

func (p tab) click(selector string) {
	loaded, e := p.WaitNavigation(proto.PageLifecycleEventNameLoad), p.MustElement(selector)
	p.call(proto.DOMScrollIntoViewIfNeeded{ObjectID: e.Object.ObjectID})
	at := e.MustShape().OnePointInside()
	p.Mouse.MustMoveTo(at.X, at.Y).MustClick(proto.InputMouseButtonLeft)
	loaded()
}

func (p tab) search(text string) {
	p.call(proto.DOMFocus{ObjectID: p.MustElement("input[type=search]").Object.ObjectID})
	p.MustEval(`() => document.activeElement.select()`)
	p.MustInsertText(text)
	p.click("button")
}

func (p tab) text(selector string) string {
	return p.MustEval(`s => document.querySelector(s)?.innerText ?? ""`, selector).Str()
}

func (p tab) want(selector string, parts ...string) {
	p.t.Helper()
	for _, part := range parts {
		if text := p.text(selector); !strings.Contains(text, part) {
			p.t.Errorf("%s is %q, without %q", selector, text, part)
		}
	}
}

func (p tab) back() {
	loaded := p.WaitNavigation(proto.PageLifecycleEventNameLoad)
	p.MustEval(`() => { setTimeout(() => history.back()) }`)
	loaded()
}

// texts returns the text of each element that matches.
func (p tab) texts(selector string) (all []string) {
	expression := fmt.Sprintf(`[...document.querySelectorAll(%q)].map(e => e.innerText)`, selector)
	r, err := proto.RuntimeEvaluate{Expression: expression, ReturnByValue: true}.Call(p)
	if err != nil {
		p.t.Fatal(err)
	}
	for _, text := range r.Result.Value.Arr() {
		all = append(all, text.Str())
	}
	return all
}

func (p tab) wantNo(selector, part string) {
	p.t.Helper()
	if text := p.text(selector); text == "" || strings.Contains(text, part) {
		p.t.Errorf("%s is %q, and should be there without %q", selector, text, part)
	}
}

// wantAllInSight checks that nothing needs scrolling sideways, in the page or in a part
// of it, and that no text is tiny.
func (p tab) wantAllInSight(name string, width int) {
	p.t.Helper()
	if bad := p.MustEval(`width => [...document.querySelectorAll("body *")].filter(e =>
		e.getBoundingClientRect().right > width || e.innerText && parseFloat(getComputedStyle(e).fontSize) < 12
	).slice(0, 3).map(e => e.outerHTML.slice(0, 200)).join("\n")`, width).Str(); bad != "" {
		p.t.Errorf("%s: out of sight or tiny:\n%s", name, bad)
	}
	if got := p.MustEval(`() => document.documentElement.scrollWidth`).Int(); got > width {
		p.t.Errorf("%s: it is %d pixels wide", name, got)
	}
}

// inTab runs a subtest in a new tab.
func inTab(t *testing.T, browser *rod.Browser, name string, test func(tab)) {
	t.Run(name, func(t *testing.T) {
		p := tab{browser.WithPanic(func(err any) { t.Fatal(err) }).MustPage().Timeout(2 * time.Minute), t}
		defer p.MustClose()
		p.MustSetViewport(1200, 800, 1, false)
		test(p)
	})
}
