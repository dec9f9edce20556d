package workqueue

// runs holds a value for each running key. A quick run ends before the next
// begins, and so never reaches the map. The zero value is empty.
type runs[K comparable, V any] struct {
	hasLatest bool
	latestKey K
	latest    V
	earlier   map[K]V
}

func (r *runs[K, V]) has(key K) bool {
	if r.hasLatest && r.latestKey == key {
		return true
	}
	if len(r.earlier) == 0 {
		return false
	}
	_, ok := r.earlier[key]
	return ok
}

// put adds a key that is not there.
func (r *runs[K, V]) put(key K, v V) {
	if r.hasLatest {
		if r.earlier == nil {
			r.earlier = map[K]V{}
		}
		r.earlier[r.latestKey] = r.latest
	}
	r.hasLatest, r.latestKey, r.latest = true, key, v
}

func (r *runs[K, V]) take(key K) (V, bool) {
	if r.hasLatest && r.latestKey == key {
		var none K
		r.hasLatest, r.latestKey = false, none
		return r.latest, true
	}
	v, ok := r.earlier[key]
	delete(r.earlier, key)
	return v, ok
}

func (r *runs[K, V]) values(yield func(V) bool) {
	if r.hasLatest && !yield(r.latest) {
		return
	}
	for _, v := range r.earlier {
		if !yield(v) {
			return
		}
	}
}
