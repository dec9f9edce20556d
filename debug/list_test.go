package debug_test

import (
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/wakeq/wakeq/debug"
	"github.com/wakeq/wakeq/queue"
)

func TestEveryListPagesBothWaysWhileKeysLeave(t *testing.T) {
	for _, parameters := range []string{"show=failing", "show=hot", "show=busy", "show=blocked", "state=Ready", "group=g", "search=G/"} {
		r := newRig(t, queue.Config[string]{
			Group: namespace, Throttle: queue.Throttle{Every: time.Hour, ObserveOnly: true},
		}, debug.Options[string]{})
		for i := range 8 {
			key := fmt.Sprint("g/", i)
			r.run(key, "add")
			r.Add(key)
			r.Get()
			r.AddRateLimited(key)
			r.Done(key)
		}
		r.PauseGroup("g", time.Hour)
		r.clock.Step(time.Second)
		r.AddAfter("calm", time.Hour)

		at := parameters + "&limit=3"
		step := func(link, page string) {
			t.Helper()
			if link != "" {
				at = strings.NewReplacer("?", "", "format=json", "", "queue=q", "").Replace(r.field(at, "list."+link))
			}
			want(t, r.field(at, "list.keys.*.key"), page)
		}
		want(t, r.field(at, "list.matches", "list.previous"), "8 <nil>")
		step("", "[g/0 g/1 g/2]")
		step("next", "[g/3 g/4 g/5]")
		step("next", "[g/6 g/7]")
		r.says(at, "7 to 8 of 8")
		want(t, r.field(at, "list.offset", "list.next"), "6 <nil>")
		step("previous", "[g/3 g/4 g/5]")
		if r.Remove("g/0"); parameters == "show=busy" || parameters == "search=G/" { // it has still run
			step("previous", "[g/0 g/1 g/2]")
		} else {
			step("previous", "[g/1 g/2]")
		}
		want(t, r.field(at, "list.offset", "list.previous"), "0 <nil>")
		step("next", "[g/3 g/4 g/5]")
		r.says(parameters+"&after=z", "This page is empty")
	}
}

func TestAnUnknownKeySaysSoAndWhichQueuesKnowIt(t *testing.T) {
	r := plainRig(t, 10)
	structs, large, empty := queue.New(queue.Config[name]{}), queue.New(queue.Config[int]{}), queue.New(queue.Config[string]{})
	structs.Add(name{"shop", "web"})
	for key := range 100_001 {
		large.Add(key)
	}
	defer debug.Register(r.h, "structs", structs, debug.Options[name]{})()
	defer debug.Register(r.h, "large", large, debug.Options[int]{})()
	defer debug.Register(r.h, "empty", empty, debug.Options[string]{})()

	want(t, r.field("key=shop/web", "key.known", "key.status.state", "elsewhere", "unsearched"), "false Idle [structs] [large]")
	want(t, r.field("search=WEB&state=Held", "list.matches", "elsewhere"), "0 [structs]")
	r.says("key=shop/web", "Not known to this queue", "Found in structs")
	want(t, strings.Contains(r.page("key=shop/web"), ">Idle<"), "false")

	r.Hold("held", time.Hour)
	r.run("ran", "add")
	for _, key := range []string{"held", "ran"} {
		want(t, r.field("key="+key, "key.known", "key.status.state", "unsearched"), "true Idle <nil>")
	}
}

func TestSearchForgivesCaseSpacesAndQuotes(t *testing.T) {
	r := plainRig(t, 0)
	for _, key := range []string{"shop/checkout", "Shop/Checkout", "shop/cart", "ÄRGER"} {
		r.Add(key)
	}
	for search, found := range map[string]string{
		"Checkout": "[Shop/Checkout shop/checkout] <nil>", "shop/checkout ": "[Shop/Checkout shop/checkout] shop/checkout",
		"Shop/Checkout": "[Shop/Checkout shop/checkout] Shop/Checkout", "\tSHOP/CART": "[shop/cart] shop/cart",
		`"shop/cart"`: "[shop/cart] <nil>", "cart shop": "[shop/cart] <nil>", "ärger": "[ÄRGER] ÄRGER",
	} {
		want(t, r.field("search="+url.QueryEscape(search), "list.keys.*.key", "key.key"), found)
	}
}

func TestADirtyKeyIsListedAndCountedUnderRunning(t *testing.T) {
	r := plainRig(t, 0)
	r.Trigger("secrets").Add("a")
	r.Get()
	r.Add("a")
	want(t, r.field("state=Running", "list.keys.*.key", "list.keys.*.runningFor"), "[a] [[secrets]]")
	want(t, r.field("state=Dirty", "list.keys.*.key"), "[a]")
	r.says("", "Running1on a worker")
}

func TestABrowserGetsItsErrorAsAPageThatLeadsBack(t *testing.T) {
	r := plainRig(t, 0)
	for query, cause := range map[string]string{
		"queue=<x-a>&format=json":     `queue is "<x-a>"`,
		"queue=q&show=all":            `must be one of [failing busy hot blocked groups]`,
		"queue=q&after=a&before=b":    `must come without after`,
		"queue=q&show=groups&group=a": `must come without state and group`,
		"queue=q&key=a&show=hot":      `any other parameter of a list`,
	} {
		w, request := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/?"+query, nil)
		request.Header.Set("Accept", "text/html,*/*")
		r.h.ServeHTTP(w, request)
		if page := w.Body.String(); w.Code != http.StatusBadRequest || strings.Contains(page, "<x-a") ||
			!strings.Contains(html.UnescapeString(page), cause) || !strings.Contains(page, `href="?queue=q"`) {
			t.Errorf("%s: %d %s", query, w.Code, page)
		}
	}
}
