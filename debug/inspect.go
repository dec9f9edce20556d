package debug

import (
	"context"
	"fmt"

	"github.com/wakeq/wakeq/queue"
)

// An inspector answers requests about one queue.
type inspector[K comparable] struct {
	*recorder[K]
	q        *queue.Queue[K]
	format   func(K) string
	unformat func(string) (K, bool) // reports false if only a scan can tell
	scanning chan struct{}          // holds one, so that many requests cannot crowd out the workers
}

var _ *inspector[int] // lets importers inline: see package machine

func newInspector[K comparable](q *queue.Queue[K], o Options[K]) *inspector[K] {
	in := &inspector[K]{
		recorder: newRecorder[K](q.Now(), o.History), q: q, format: o.Format,
		unformat: func(string) (none K, ok bool) { return none, false },
		scanning: make(chan struct{}, 1),
	}
	var zero K
	_, isString := any(zero).(string)
	switch {
	case o.Format != nil:
	case isString:
		in.format = func(key K) string { return any(key).(string) }
		in.unformat = func(text string) (K, bool) { return any(text).(K), true }
	default:
		in.format = func(key K) string { return fmt.Sprint(key) }
	}
	return in
}

func (in *inspector[K]) stats() queue.Stats { return in.q.Stats() }

func (in *inspector[K]) answer(ctx context.Context, r request) (view, error) {
	v := view{Queue: r.Queue, History: in.history.limit}
	if r.key != nil {
		if key, ok := in.unformat(*r.key); ok {
			v.Key, v.Now = in.detail(key, in.q.Explain(key)), in.q.Now()
			return v, nil
		}
	}

	select {
	case in.scanning <- struct{}{}:
		defer func() { <-in.scanning }()
	case <-ctx.Done():
		return v, ctx.Err()
	}
	switch {
	case r.key != nil:
		v.Key = in.find(ctx, *r.key)
	case r.list:
		v.List, v.Key = in.list(ctx, r)
	default:
		v.Overview = in.overview(ctx)
	}
	v.Now = in.q.Now()
	return v, ctx.Err()
}

// A found is a key that may become an entry.
type found[K comparable] struct {
	key    K
	status queue.Status
	text   string // in a list
	rank   int64  // in the overview; the highest comes first
}

func (in *inspector[K]) detail(key K, status queue.Status) *detail {
	d := &detail{entry: entry{Key: in.format(key), Status: status}}
	if d.HotRuns, d.Runs = in.recall(key); len(d.Runs) > 0 {
		d.LastRun = &d.Runs[0]
	}
	if running(status.State) {
		d.RunningSince, _ = in.start(key)
	}
	return d
}

func (in *inspector[K]) entries(keys []found[K]) []entry {
	entries := make([]entry, len(keys))
	for i, f := range keys {
		entries[i] = in.detail(f.key, f.status).entry
	}
	return entries
}
