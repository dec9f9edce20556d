package debug

import (
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/wakeq/wakeq/queue"
)

// matching yields the keys whose text passes: the queue's, and then the Idle ones
// of the history.
func (in *inspector[K]) matching(ctx context.Context, passes func(string) bool) iter.Seq[found[K]] {
	return func(yield func(found[K]) bool) {
		for key, status := range in.q.All() {
			if text := in.format(key); ctx.Err() != nil || passes(text) && !yield(found[K]{key: key, status: status, text: text}) {
				return
			}
		}
		for key := range keysOf(in.recorder, in.history) {
			if ctx.Err() != nil {
				return
			}
			if text := in.format(key); passes(text) {
				if s := in.q.Explain(key); s.State == queue.Idle && !yield(found[K]{key: key, status: s, text: text}) {
					return
				}
			}
		}
	}
}

// find returns the key with this text. One that nobody knows of is Idle.
func (in *inspector[K]) find(ctx context.Context, text string) *detail {
	for f := range in.matching(ctx, func(t string) bool { return t == text }) {
		return in.detail(f.key, f.status)
	}
	return &detail{entry: entry{Key: text}, Runs: []run{}}
}

// list returns a page of keys in the order of their text, and any key that is the whole search.
func (in *inspector[K]) list(ctx context.Context, r request) (l *list, exact *detail) {
	l = new(list)
	page := top[found[K]]{limit: r.limit + 1, compare: func(a, b found[K]) int { return strings.Compare(a.text, b.text) }}
	for f := range in.matching(ctx, func(t string) bool { return strings.Contains(t, r.Search) }) {
		if r.State != nil && *r.State != f.status.State {
			continue
		}
		l.Matches++
		if r.after == nil && r.Search != "" && f.text == r.Search {
			exact = in.detail(f.key, f.status)
		}
		if r.after == nil || f.text > *r.after {
			page.offer(f)
		}
	}
	keys := page.sorted()
	if len(keys) > r.limit {
		keys = keys[:r.limit]
		l.Next = r.with("after", keys[r.limit-1].text)
	}
	// A key that went Idle during the scan may have come twice.
	l.Keys = in.entries(slices.CompactFunc(keys, func(a, b found[K]) bool { return a.key == b.key }))
	return l, exact
}
