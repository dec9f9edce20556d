//go:build e2e

package main

import (
	"flag"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/proto"

	"github.com/wakeq/wakeq/queue"
)

var screenshots = flag.String("screenshots", "", "a folder for pictures of the page")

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

func TestThePageInChromium(t *testing.T) {
	const markup = `</a><img src=x onerror="document.title='run'"><script>document.title='run'</script>&key=#`
	odd := controller{markup, queue.New(queue.Config[string]{}), func() {}}
	odd.queue.Trigger(markup).After(markup, 1<<50, queue.Earliest)
	odd.queue.Add(strings.Repeat("long", 100))

	busy, calm := deployments(t.Context(), 5000), certificates(t.Context())
	server := httptest.NewServer(http.StripPrefix("/behind/a/proxy", serve(busy, calm)))
	t.Cleanup(server.Close)
	oddServer := httptest.NewServer(serve(odd))
	t.Cleanup(oddServer.Close)
	home := server.URL + "/behind/a/proxy/debug/wakeq"
	overview := home + "?queue=deployments"

	browser := startBrowser(t)
	eventually(t, "the loop has had a hot run", func() bool {
		return !strings.Contains(get(t, server.URL+"/behind/a/proxy/metrics"), `wakeq_hot_runs_total{name="deployments"} 0`)
	})
	run := func(name string, test func(tab)) {
		t.Run(name, func(t *testing.T) {
			p := tab{browser.WithPanic(func(err any) { t.Fatal(err) }).MustPage().Timeout(time.Minute), t}
			defer p.MustClose()
			p.MustSetViewport(1200, 800, 1, false)
			test(p)
		})
	}

	run("it finds the trouble without JavaScript", func(p tab) {
		p.call(proto.EmulationSetScriptExecutionDisabled{Value: true})
		p.open(home)
		p.want("#queues", "certificates", "deployments")
		p.click(`#queues a[href$="=deployments"]`)
		p.want("#hot", spinning, "status")
		p.want("#running", stuck)
		p.want("#failing", "search/indexer")
		p.want("#timeline", "resync", "cleanup")
		p.want("#runs", "secrets")

		p.search(restless)
		p.want("#key", restless)
		p.want("#history", "secrets")
		p.want("#timers", "resync", "15m")
	})

	run("it pages through the keys of a state", func(p tab) {
		p.open(home + "?queue=certificates")
		p.click(".tile.Waiting")
		keys := map[string]bool{}
		for page := range 4 {
			if page > 0 {
				p.click("a[rel=next]")
			}
			p.want("#keys h2", "200 Waiting keys")
			for _, a := range p.MustElements("#keys td.key a") {
				keys[a.MustText()] = true
			}
		}
		if len(keys) != 200 || p.text("a[rel=next]") != "" {
			p.t.Errorf("four pages have %d keys, and then %q", len(keys), p.text("a[rel=next]"))
		}
	})

	run("markup in keys and names stays text", func(p tab) {
		p.open(oddServer.URL)
		p.click("nav a")
		p.click("#timeline td.key a")
		p.want("#key", "<script>document.title='run'</script>&key=#", "Waiting")
		p.want("#timers", "<img src=x")
		p.search(markup)
		p.want("#key", "Waiting")
		if n := len(p.MustElements("img, script")); n > 0 || p.MustInfo().Title == "run" {
			p.t.Errorf("%d elements came from a key, and the title is %q", n, p.MustInfo().Title)
		}
	})

	run("it asks for nothing but itself", func(p tab) {
		var mu sync.Mutex
		var urls []string
		go p.EachEvent(func(e *proto.NetworkRequestWillBeSent) {
			mu.Lock()
			defer mu.Unlock()
			if !strings.HasPrefix(e.Request.URL, "data:") {
				urls = append(urls, e.Request.URL)
			}
		})()
		p.open(overview)
		p.open(home)
		eventually(p.t, "both requests are reported", func() bool {
			mu.Lock()
			defer mu.Unlock()
			return len(urls) >= 2
		})
		if urls[0] != overview || urls[1] != home {
			p.t.Errorf("it asked for %q", urls)
		}
	})

	for _, look := range []struct {
		name, scheme, background string
		width                    int
	}{
		{"light", "light", "rgb(244, 245, 247)", 1200},
		{"dark", "dark", "rgb(16, 20, 27)", 1200},
		{"narrow", "light", "rgb(244, 245, 247)", 375},
	} {
		run("it is styled and fits when "+look.name, func(p tab) {
			p.MustSetViewport(look.width, 400, 1, false)
			features := []*proto.EmulationMediaFeature{{Name: "prefers-color-scheme", Value: look.scheme}}
			p.call(proto.EmulationSetEmulatedMedia{Features: features})
			for name, address := range map[string]string{
				"index": home, "overview": overview, "key": overview + "&key=" + spinning, "list": overview + "&search=shop/c&limit=12",
				"odd": oddServer.URL + "/debug/wakeq?search=&queue=" + url.QueryEscape(markup),
			} {
				p.open(address)
				if got := p.MustEval(`() => getComputedStyle(document.body).backgroundColor`).Str(); got != look.background {
					p.t.Errorf("%s: the background is %s", name, got)
				}
				if got := p.MustEval(`() => document.documentElement.scrollWidth`).Int(); got > look.width {
					p.t.Errorf("%s: it is %d pixels wide", name, got)
				}
				if *screenshots != "" {
					p.MustScreenshotFullPage(filepath.Join(*screenshots, name+"-"+look.name+".png"))
				}
			}
		})
	}
}

func get(t *testing.T, url string) string {
	response, err := http.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatal(response.Status, err)
	}
	return string(body)
}
