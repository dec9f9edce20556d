package debug

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/wakeq/wakeq/queue"
)

// A Handler serves the queues registered with it. The zero value has none, and is
// ready to use. It ignores the request's path, so it works under any prefix.
//
// It takes these query parameters, and answers any other, or a bad value, with a
// 400 that names the cause:
//
//	queue   a queue's name; alone it asks for the overview
//	key     one key, with its history
//	search  the list of keys whose text has each of these words, in any case
//	state   the list of keys in this State; Running includes Dirty
//	show    the list of failing, busy, hot or blocked keys, or of groups
//	group   the list of this group's Ready and running keys
//	after   the page of the list that follows this key
//	before  the page of the list that precedes this key
//	limit   the keys on a page, from 1 to 1000; 50 by default
//	format  html, the default, or json
type Handler struct {
	mu     sync.Mutex
	queues map[string]source
}

// A source is a registered queue, whatever the type of its keys.
type source interface {
	summary(name string) summary
	scans(request) bool
	answer(context.Context, request) (view, error)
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
}

// Register shows q on h until unregister is called. It measures q, at the cost that
// [queue.Queue.Measure] states.
//
// It panics if h or q is nil, if name is empty or taken, or if History is negative.
func Register[K comparable](h *Handler, name string, q *queue.Queue[K], o Options[K]) (unregister func()) {
	switch {
	case h == nil || q == nil:
		panic("debug: Register's handler or queue is nil")
	case name == "":
		panic("debug: Register's name is empty")
	case o.History < 0:
		panic(fmt.Sprintf("debug: Options.History is %d, and must not be negative", o.History))
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.queues[name] != nil {
		panic(fmt.Sprintf("debug: the name %q is taken", name))
	}
	if h.queues == nil {
		h.queues = map[string]source{}
	}
	in := newInspector(q, o)
	stop := q.Measure(in.record)
	h.queues[name] = in

	return sync.OnceFunc(func() {
		stop()
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.queues, name)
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
	queues := maps.Clone(h.queues)
	h.mu.Unlock()
	names := slices.Sorted(maps.Keys(queues))

	req, err := parse(r.URL.RawQuery, names)
	p := &page{Request: req, Names: names}
	if err != nil {
		refuse(w, r, p, err)
		return
	}
	if req.Queue == "" && len(names) == 1 && !req.json {
		p.Request.Queue = names[0] // a list of one would only cost a click
	}
	if p.view, err = answer(r.Context(), p.Request, queues, names); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	send(w, http.StatusOK, p)
}

// maxKeysElsewhere bounds the keys of other queues that one request visits.
const maxKeysElsewhere = 100_000

func answer(ctx context.Context, r request, queues map[string]source, names []string) (v view, err error) {
	if r.Queue == "" {
		v.Queues = []summary{}
		for _, name := range names {
			v.Queues = append(v.Queues, queues[name].summary(name))
		}
		return v, nil
	}
	if v, err = queues[r.Queue].answer(ctx, r); err != nil || !v.missed(r) {
		return v, err
	}

	// Nothing was found, so perhaps the wrong queue was asked.
	r.State, r.Show, r.Group, r.limit = nil, "", nil, 1
	budget := maxKeysElsewhere
	for _, name := range names {
		if name == r.Queue {
			continue
		}
		if queues[name].scans(r) {
			s := queues[name].summary(name).Stats
			keys := s.Waiting + s.Held + s.Ready + s.Running
			if keys > budget {
				v.Unsearched = append(v.Unsearched, name)
				continue
			}
			budget -= keys
		}
		if other, err := queues[name].answer(ctx, r); err == nil && !other.missed(r) {
			v.Elsewhere = append(v.Elsewhere, name)
		}
	}
	return v, ctx.Err()
}

// missed reports whether r looked for a key, and v has none.
func (v *view) missed(r request) bool {
	return r.key != nil && !v.Key.Known || r.Search != "" && v.List != nil && v.List.Matches == 0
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
	} else if err = pageTemplate().Execute(&body, p); p.Request.list {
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
