package debug

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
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
//	search  the list of keys whose text contains this
//	state   the list of keys in this State
//	after   the page of the list that follows this key
//	limit   the keys on a page, from 1 to 1000; 50 by default
//	format  html, the default, or json
type Handler struct {
	mu     sync.Mutex
	queues map[string]source
}

// A source is a registered queue, whatever the type of its keys.
type source interface {
	stats() queue.Stats
	answer(context.Context, request) (view, error)
}

// Options says how to show a queue. The zero value is ready to use.
type Options[K comparable] struct {
	// History is for how many keys, those that ran last, to remember their last 8
	// runs. 0 remembers none, and costs nothing.
	History int
	// Format returns a key's text, which should differ from every other key's. Nil is
	// fmt.Sprint, which reads what a pointer points to. It must be safe for concurrent use.
	Format func(K) string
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
	in.adopt(q)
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
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if req.Queue == "" && len(names) == 1 && !req.json {
		req.Queue = names[0] // a list of one would only cost a click
	}

	var v view
	if req.Queue == "" {
		v.Queues = []summary{}
		for _, name := range names {
			v.Queues = append(v.Queues, summary{name, queues[name].stats()})
		}
	} else if v, err = queues[req.Queue].answer(r.Context(), req); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}

	var body bytes.Buffer
	contentType := "text/html; charset=utf-8"
	if req.json {
		contentType, err = "application/json", json.NewEncoder(&body).Encode(v)
	} else {
		err = render(&body, v, req, names)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Security-Policy", securityPolicy)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	_, _ = body.WriteTo(w) // an error means that the client has gone
}
