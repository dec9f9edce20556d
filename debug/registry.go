package debug

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
)

// A registry is what a Handler had at the start of a request. It answers what concerns several queues.
type registry struct {
	queues  map[string]source
	names   []string // of those, sorted
	reports map[string]fmt.Stringer
}

func (all registry) answer(ctx context.Context, r request) (view, error) {
	switch {
	case r.Find != nil:
		return all.find(ctx, *r.Find)
	case r.Queue == "":
		return all.index(ctx)
	}
	v, err := all.queues[r.Queue].answer(ctx, r)
	if err != nil {
		return v, err
	}
	if v.missed(r) {
		v.Elsewhere, v.Unsearched = all.elsewhere(ctx, r)
	}
	v.Slots = all.slots(r, &v)
	return v, ctx.Err()
}

func (all registry) index(ctx context.Context) (view, error) {
	v := view{Queues: []summary{}}
	for _, name := range all.names {
		one, err := all.queues[name].answer(ctx, request{Queue: name, summary: true})
		if err != nil {
			return v, err
		}
		v.Queues = append(v.Queues, one.Queues...)
	}
	for _, name := range slices.Sorted(maps.Keys(all.reports)) {
		v.Reports = append(v.Reports, report{name, all.reports[name].String()})
	}
	return v, nil
}

// find searches every queue, and keeps the first few keys of each.
func (all registry) find(ctx context.Context, text string) (view, error) {
	v := view{Found: []view{}}
	for _, name := range all.names {
		r := request{Queue: name, list: true, Search: text, limit: topRows, query: url.Values{"search": {text}}}
		one, err := all.queues[name].answer(ctx, r)
		if err != nil {
			return v, err
		}
		if one.List.Matches > 0 {
			v.Found = append(v.Found, one)
		}
	}
	return v, nil
}

// missed reports whether r looked for a key, and v has none.
func (v *view) missed(r request) bool {
	return r.key != nil && !v.Key.Known || r.Search != "" && v.List != nil && v.List.Matches == 0
}

// maxKeysElsewhere bounds the keys of other queues that a request for one queue visits.
const maxKeysElsewhere = 100_000

// elsewhere returns the other queues that have what r has missed, and those too large to look in.
func (all registry) elsewhere(ctx context.Context, r request) (have, unsearched []string) {
	r.State, r.Show, r.Group, r.limit = nil, "", nil, 1
	budget := maxKeysElsewhere
	for _, name := range all.names {
		other := all.queues[name]
		if name == r.Queue {
			continue
		}
		if other.scans(r) {
			keys := other.size()
			if keys > budget {
				unsearched = append(unsearched, name)
				continue
			}
			budget -= keys
		}
		if v, err := other.answer(ctx, r); err == nil && !v.missed(r) {
			have = append(have, name)
		}
	}
	return have, unsearched
}
