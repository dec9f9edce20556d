package loop

import (
	"time"

	"github.com/wakeq/wakeq/queue"
)

// A run is what the calls since a key's hand-out have told of it.
type run[K comparable] struct {
	queue.Work[K]
	outcome

	// What a wrapped reconciler has told:
	phase       phase
	after       time.Duration // the RequeueAfter that the worker has yet to pass on
	explicit    bool          // the Result has a priority of its own
	interrupted bool          // the Result is empty only to keep an interrupt out of the log
	planner     *planner[K]

	next *run[K] // among the spares
}

// A phase is how far a run's reconciler has come. Only a wrapped one tells.
type phase uint8

const (
	unknown phase = iota
	reconciling
	returned
)

type outcome struct {
	forgot     bool // Forget was called: the run succeeded
	failed     bool // a rate-limited add that may be the worker's waits for Done
	doubtful   bool // a rate-limited add followed Forget, and either may be a handler's
	requeued   bool // the requeue timer was set
	retryAsked bool // a handler asked for a retry
	stale      bool // the key's object has gone or come since the hand-out

	retryPriority, requeuePriority int

	err error // why a wrapped reconciler did not succeed
}

// runs finds the run of a key, and allocates none once every worker has had one.
// Quick runs end before the next begins, and so never reach the map.
type runs[K comparable] struct {
	latest  *run[K] // or nil
	earlier map[K]*run[K]
	spares  *run[K]
}

func (rs *runs[K]) begin(w *queue.Work[K]) {
	if r := rs.latest; r != nil {
		rs.earlier[r.Key] = r
	}
	r := rs.spares
	if r == nil {
		r = new(run[K])
	}
	rs.latest, rs.spares, r.next = r, r.next, nil
	r.Work = *w
}

// find returns nil if key is not running.
func (rs *runs[K]) find(key K) *run[K] {
	if r := rs.latest; r != nil && r.Key == key {
		return r
	}
	return rs.earlier[key]
}

func (rs *runs[K]) end(r *run[K]) {
	if rs.latest == r {
		rs.latest = nil
	} else {
		delete(rs.earlier, r.Key)
	}
	*r = run[K]{next: rs.spares}
	rs.spares = r
}
