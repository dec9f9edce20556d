package loop

import "github.com/wakeq/wakeq/queue"

// A run is what is known of one, from its hand-out until Done.
type run[K comparable] struct {
	queue.Work[K]

	retryAsked bool // a handler has made a rate-limited add
	stale      bool // the key's object has gone or come
	unheard    bool // and no run is to follow for that, as a predicate has refused the event

	// Of a wrapped reconciler:
	phase  phase
	plan   *Plan[K]
	result Result
	echoed bool // the worker has made the add that passes the result on

	inference // of any other

	next *run[K] // among the spares
}

// A phase is how far a run's reconciler has come. Only a wrapped one tells.
type phase uint8

const (
	unknown phase = iota
	reconciling
	returned
)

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
