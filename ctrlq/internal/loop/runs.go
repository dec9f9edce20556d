package loop

import (
	"time"

	"github.com/wakeq/wakeq/queue"
)

// A run is what the calls since a key's hand-out have told of it.
type run[K comparable] struct {
	queue.Work[K]
	start time.Duration

	forgot   bool // Forget was called: the run succeeded
	failed   bool // a rate-limited add that may be the worker's waits for Done
	requeued bool // the requeue timer was set
	priority int  // of that add, or of that timer

	retryAsked bool // a handler asked for a retry

	returned bool          // a wrapped reconciler has told its Result
	after    time.Duration // and the worker has yet to pass on this RequeueAfter

	next *run[K] // among the spares
}

// runs finds the run of a key, and allocates none once every worker has had one.
type runs[K comparable] struct {
	byKey  map[K]*run[K]
	latest *run[K] // or nil; most calls are for it, and need no hashing
	spares *run[K]
}

func (rs *runs[K]) begin(w queue.Work[K], start time.Duration) {
	r := rs.spares
	if r == nil {
		r = new(run[K])
	}
	if rs.byKey == nil {
		rs.byKey = map[K]*run[K]{}
	}
	rs.spares, r.next = r.next, nil
	r.Work, r.start = w, start
	rs.byKey[w.Key], rs.latest = r, r
}

// find returns nil if key is not running.
func (rs *runs[K]) find(key K) *run[K] {
	if r := rs.latest; r != nil && r.Key == key {
		return r
	}
	return rs.byKey[key]
}

func (rs *runs[K]) end(r *run[K]) {
	delete(rs.byKey, r.Key)
	if rs.latest == r {
		rs.latest = nil
	}
	*r = run[K]{next: rs.spares}
	rs.spares = r
}
