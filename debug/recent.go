package debug

import (
	linked "container/list"
)

// recent keeps a value for each of the keys that were touched last.
type recent[K comparable, V any] struct {
	limit int
	byKey map[K]*linked.Element
	order linked.List   // of *slot, the latest first
	slots []*slot[K, V] // never shrinks or moves, so it can be read in parts
}

type slot[K comparable, V any] struct {
	key   K
	value V
}

func newRecent[K comparable, V any](limit int) *recent[K, V] {
	return &recent[K, V]{limit: limit, byKey: map[K]*linked.Element{}}
}

// touch returns key's value. If that is fresh, it holds what an evicted key left.
func (r *recent[K, V]) touch(key K) (value *V, fresh bool) {
	e, known := r.byKey[key]
	switch {
	case known:
	case len(r.slots) < r.limit:
		s := new(slot[K, V])
		e, r.slots = r.order.PushFront(s), append(r.slots, s)
	default:
		e = r.order.Back()
		delete(r.byKey, e.Value.(*slot[K, V]).key)
	}
	r.order.MoveToFront(e)
	s := e.Value.(*slot[K, V])
	if !known {
		s.key, r.byKey[key] = key, e
	}
	return &s.value, !known
}

// find returns key's value, or nil.
func (r *recent[K, V]) find(key K) *V {
	if e := r.byKey[key]; e != nil {
		return &e.Value.(*slot[K, V]).value
	}
	return nil
}
