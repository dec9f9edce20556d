package queue

import (
	"time"

	"github.com/wakeq/wakeq/internal/invariants"
)

// walkBatch is how many slots a walk visits each time that it holds the lock.
const walkBatch = 128 >> (6 * invariants.Tiny)

// walk visits each slot from first up to what end returns at the start, with the lock held and
// with the origin of clock.readOrigin. After each batch it calls between, without the lock, and
// stops if that reports false. Meanwhile no key or group changes its slot.
func (q *core[K]) walk(first int32, end func() int32, visit func(slot int32, origin time.Time), between func() bool) {
	q.lock()
	q.m.Pin()
	last := end()
	q.mu.Unlock()
	defer q.unpin()

	for from, more := first, true; more && from < last; from, more = from+walkBatch, between() {
		q.locked(func() {
			now, origin := q.clock.readOrigin()
			q.noteQuery(now)
			q.m.Expire(now)
			q.settleLimits()
			for slot := from; slot < from+walkBatch; slot++ {
				visit(slot, origin)
			}
		})
	}
}

// pairs are what one batch of a walk has found.
type pairs[A, B any] []pair[A, B]

type pair[A, B any] struct {
	a A
	b B
}

func (p *pairs[A, B]) add(a A, b B) { *p = append(*p, pair[A, B]{a, b}) }

// flush yields them and starts a new batch. It reports false if yield has.
func (p *pairs[A, B]) flush(yield func(A, B) bool) bool {
	for _, each := range *p {
		if !yield(each.a, each.b) {
			return false
		}
	}
	*p = (*p)[:0]
	return true
}

func (q *core[K]) unpin() {
	q.lock()
	defer q.mu.Unlock()
	q.m.Unpin()
	for q.m.Compact() {
		q.mu.Unlock()
		q.lock()
	}
}
