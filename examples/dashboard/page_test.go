//go:build e2e

package main

import (
	"errors"
	"flag"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/go-rod/rod/lib/proto"

	"github.com/wakeq/wakeq/queue"
)

var screenshots = flag.String("screenshots", "", "a folder for pictures of the page")

func TestThePageInChromium(t *testing.T) {
	const markup = `</a><img src=x onerror="document.title='run'"><script>document.title='run'</script>&key=#`
	odd := controller{markup, queue.New(queue.Config[string]{Group: func(key string) string { return key }}), func() {}}
	odd.queue.Trigger(markup).After(markup, 1<<50, queue.Earliest)

	busy, calm := deployments(t.Context(), 5000), certificates(t.Context())
	site := serve(busy, calm, backups(t.Context()))
	site.addSwapped(t.Context())
	server := httptest.NewServer(http.StripPrefix("/behind/a/proxy", site))
	t.Cleanup(server.Close)
	oddServer := httptest.NewServer(serve(odd))
	t.Cleanup(oddServer.Close)
	odd.queue.Add(strings.Repeat("long", 100))
	key, _ := odd.queue.Get()
	odd.queue.Finish(key, errors.New(markup+strings.Repeat("long", 1000)))
	odd.queue.PauseGroup(markup, 1<<50)
	home := server.URL + "/behind/a/proxy/debug/wakeq"
	overview := home + "?queue=deployments"

	browser := startBrowser(t)
	eventually(t, "the loop has had a hot run", func() bool {
		return !strings.Contains(get(t, server.URL+"/behind/a/proxy/metrics"), `wakeq_hot_runs_total{name="deployments"} 0`)
	})
	run := func(name string, test func(tab)) { inTab(t, browser, name, test) }

	run("it finds the trouble without JavaScript", func(p tab) {
		p.call(proto.EmulationSetScriptExecutionDisabled{Value: true})
		p.open(home)
		p.want("#queues", "certificates", "deployments", "backups Paused")
		p.click(`#queues a[href$="=deployments"]`)
		p.want("#hot", spinning, "status")
		p.want("#busy", looping, "after")
		p.want("#running", stuck)
		p.want("#failing", "search/indexer", "manifest unknown")
		p.want("#groups", unreachable, "2 of 2", overQuota, "by its pace", banned, "paused, resumes in")
		p.want("#timeline", "resync", "cleanup")
		p.want("#runs", "secrets")

		p.search(restless)
		p.want("#key", restless)
		p.want("#history", "secrets")
		p.want("#timers", "resync", "15m")
	})

	run("it says who has asked for a swapped queue's runs", func(p tab) {
		p.open(home + "?queue=rollouts")
		p.want("#findings.well", "Nothing is failing")
		p.want("#callers tr", "swapped.onReplicaSet swapped.go:", "through dashboard.swapped.enqueueOwner")
		p.atBothWidths("callers")
		p.search(restless)
		p.want("#history .frame", "swapped.onServiceResync swapped.go:")
		p.want("#timers", "swapped.pauseCanary swapped.go:")
		p.atBothWidths("asked")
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
			for _, a := range p.MustElements("#keys .name a") {
				keys[a.MustText()] = true
			}
		}
		if len(keys) != 200 || p.text("a[rel=next]") != "" {
			p.t.Errorf("four pages have %d keys, and then %q", len(keys), p.text("a[rel=next]"))
		}
	})

	run("markup in keys, names and errors stays text", func(p tab) {
		p.open(oddServer.URL)
		p.click("nav a")
		p.want("#failing", "<img src=x")
		p.want("#groups", "<img src=x")
		if n := len(p.MustElements("img, script")); n > 0 {
			p.t.Errorf("%d elements came from an error or a group", n)
		}
		p.click("#timeline .first a")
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

	t.Run("on call", func(t *testing.T) { testOnCall(t, browser) })
	t.Run("verdicts", func(t *testing.T) { testVerdicts(t, browser) })

	for _, look := range []struct {
		name, scheme, background string
		width                    int
		everyView                bool
	}{
		{"light", "light", "rgb(244, 245, 247)", 1200, true},
		{"dark", "dark", "rgb(16, 20, 27)", 1200, false},
		{"tablet", "light", "rgb(244, 245, 247)", 880, false},
		{"narrow", "light", "rgb(244, 245, 247)", 375, false},
		{"phone", "light", "rgb(244, 245, 247)", 390, true},
	} {
		run("it is styled and fits when "+look.name, func(p tab) {
			p.MustSetViewport(look.width, 400, 1, look.name == "phone")
			features := []*proto.EmulationMediaFeature{{Name: "prefers-color-scheme", Value: look.scheme}}
			p.call(proto.EmulationSetEmulatedMedia{Features: features})
			for name, address := range map[string]string{
				"index": home, "overview": overview, "key": overview + "&key=" + spinning, "list": overview + "&search=shop/c&limit=12",
				"failing": overview + "&key=search/indexer", "groups": overview + "&show=groups", "paused": home + "?queue=backups",
				"unknown": overview + "&key=shop/api-0-tls", "refusal": overview + "&limit=0",
				"odd": oddServer.URL + "/debug/wakeq?search=&queue=" + url.QueryEscape(markup), "odd-overview": oddServer.URL,
			} {
				if !look.everyView && name != "overview" && name != "list" && name != "odd" {
					continue
				}
				p.open(address)
				if got := p.MustEval(`() => getComputedStyle(document.body).backgroundColor`).Str(); got != look.background {
					p.t.Errorf("%s: the background is %s", name, got)
				}
				p.wantAllInSight(name, look.width)
				p.picture(name + "-" + look.name)
			}
		})
	}
}

// picture saves a screenshot, if the flag asks for them.
func (p tab) picture(name string) {
	if *screenshots != "" {
		p.MustScreenshotFullPage(filepath.Join(*screenshots, name+".png"))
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
