package debug

import "slices"

// A top keeps the first few, in some order, of however many items it is offered.
type top[T any] struct {
	limit   int
	compare func(a, b T) int
	items   []T
	full    bool // items[:limit] is sorted, and nothing after its last can get in
}

func (t *top[T]) offer(item T) {
	if t.full && t.compare(item, t.items[t.limit-1]) >= 0 {
		return
	}
	if t.items = append(t.items, item); len(t.items) == 2*t.limit {
		t.sorted()
	}
}

func (t *top[T]) sorted() []T {
	slices.SortFunc(t.items, t.compare)
	if t.full = len(t.items) >= t.limit; t.full {
		t.items = t.items[:t.limit]
	}
	return t.items
}
