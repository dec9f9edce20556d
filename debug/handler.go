package debug

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/wakeq/wakeq/internal/roster"
	"github.com/wakeq/wakeq/queue"
	"github.com/wakeq/wakeq/slots"
)

// A Handler serves the queues registered with it. The zero value has none, and is
// ready to use. It ignores the request's path, so it works under any prefix.
//
// It takes these query parameters, and answers any other, or a bad value, with a
// 400 that names the cause:
//
//	queue   a queue's name; alone it asks for the overview
//	key     one key, with its history
//	search  the list of keys whose text, or awaited object, has each of these words, in any case
//	find    the same search in every queue; it comes without queue
//	state   the list of keys in this State; Running includes Dirty
//	show    the list of failing, busy, hot, blocked or slow keys, or of loops, waits, groups or slots
//	group   the list of this group's Ready and running keys
//	order   of a list of keys: text, the default, or worst
//	after   the page of the list that follows this key
//	before  the page of the list that precedes this key
//	limit   the keys on a page, from 1 to 1000; 50 by default
//	format  html, the default, or json
type Handler struct {
	mu      sync.Mutex
	queues  map[string]source
	reports map[string]fmt.Stringer
}

// A source is a registered queue, whatever the type of its keys.
type source interface {
	size() int
	scans(request) bool
	answer(context.Context, request) (view, error)
	claims() iter.Seq2[string, slots.Status]
}

// Options says how to show a queue. The zero value is ready to use.
type Options[K comparable] struct {
	// History is for how many keys, those that ran last, to remember their last 8
	// runs. 0 remembers none, and costs nothing. The page has the error of a failing
	// key either way.
	History int
	// Format returns a key's text, which should differ from every other key's. Nil is
	// fmt.Sprint, which reads what a pointer points to. It must be safe for concurrent use.
	Format func(K) string
	// FormatError returns the text to show for a run's error, of which 512 bytes are
	// kept. Nil is fmt.Sprint. Errors may hold secrets: return "" to leave them out.
	// It is called with the queue's lock held, on the terms of a callback in [queue.Config].
	FormatError func(error) string

	// Slots are the queue's holders, if it has any. The page takes slots of one name, in
	// all its queues, for the same.
	Slots *slots.Holders[K]
	// Waits yields each key that waits for some objects, with their names. Each request
	// may range over it, with no lock held.
	Waits iter.Seq2[K, []string]
	// Causes returns the names of the objects that caused a key's run in progress, or nil.
	// It is called as the run ends, on the terms of FormatError, and for a request during the
	// run. The history keeps the result, and ranges over it only to show it.
	Causes func(K) iter.Seq[string]
	// Loops yields each key that is known to set itself off. Each request may range over
	// it, with no lock held.
	Loops iter.Seq2[K, Loop]
}

func (o Options[K]) check() {
	if o.History < 0 {
		panic(fmt.Sprintf("debug: Options.History is %d, and must not be negative", o.History))
	}
}

// Register shows q on h until unregister is called. It measures q, at the cost that
// [queue.Queue.Measure] states, and notes the callers of its Add, AddAfter and AddRateLimited.
//
// It panics if h or q is nil, if name is empty or taken, or if History is negative.
func Register[K comparable](h *Handler, name string, q *queue.Queue[K], o Options[K]) (unregister func()) {
	switch {
	case h == nil || q == nil:
		panic("debug: Register's handler or queue is nil")
	case name == "":
		panic("debug: Register's name is empty")
	}
	o.check()
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.queues[name] != nil {
		panic(fmt.Sprintf("debug: the name %q is taken", name))
	}
	return show(h, name, roster.Of(q), o)
}

// show puts a queue on the page, under a name that is free. It needs h.mu.
func show[K comparable](h *Handler, name string, q roster.Queue[K], o Options[K]) (hide func()) {
	if h.queues == nil {
		h.queues = map[string]source{}
	}
	in := newInspector(q, o)
	stopMeasuring := q.Measure(in.record)
	stopWatching := q.WatchCalls(in.blame)
	h.queues[name] = in

	return sync.OnceFunc(func() {
		stopWatching()
		stopMeasuring()
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.queues, name)
	})
}

// RegisterReport shows a text, such as an audit's, below the list of queues until unregister is
// called. Each request for that list calls the report's String.
//
// It panics if h or report is nil, or if name is empty or is another report's.
func RegisterReport(h *Handler, name string, report fmt.Stringer) (unregister func()) {
	switch {
	case h == nil || report == nil:
		panic("debug: RegisterReport's handler or report is nil")
	case name == "":
		panic("debug: RegisterReport's name is empty")
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.reports[name] != nil {
		panic(fmt.Sprintf("debug: the name %q is taken", name))
	}
	if h.reports == nil {
		h.reports = map[string]fmt.Stringer{}
	}
	h.reports[name] = report

	return sync.OnceFunc(func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.reports, name)
	})
}

// ServeHTTP answers GET and HEAD. It changes no queue.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "the page is read-only: use GET", http.StatusMethodNotAllowed)
		return
	}
	h.mu.Lock()
	all := registry{maps.Clone(h.queues), slices.Sorted(maps.Keys(h.queues)), maps.Clone(h.reports)}
	h.mu.Unlock()

	req, err := parse(r.URL.RawQuery, all.names)
	p := &page{Request: req, Names: all.names}
	if err != nil {
		refuse(w, r, p, err)
		return
	}
	if req.Queue == "" && req.Find == nil && len(all.names) == 1 && len(all.reports) == 0 && !req.json {
		p.Request.Queue = all.names[0] // a list of one would only cost a click
	}
	if p.view, err = all.answer(r.Context(), p.Request); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	send(w, http.StatusOK, p)
}

// refuse answers a bad request: a browser with a page that leads back, and others with a line.
func refuse(w http.ResponseWriter, r *http.Request, p *page, err error) {
	if !strings.Contains(r.Header.Get("Accept"), "text/html") {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	p.Refusal, p.Request = err.Error(), request{}
	send(w, http.StatusBadRequest, p)
}

func send(w http.ResponseWriter, code int, p *page) {
	var body bytes.Buffer
	var err error
	contentType, caching := "text/html; charset=utf-8", "no-store"
	if p.Request.json {
		contentType, err = "application/json", json.NewEncoder(&body).Encode(p.view)
	} else if err = pageTemplate().Execute(&body, p); p.Request.list || p.Request.Find != nil {
		caching = "private, no-cache" // so that the browser's Back shows the page that it left
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Security-Policy", securityPolicy)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", caching)
	w.WriteHeader(code)
	_, _ = body.WriteTo(w) // an error means that the client has gone
}
