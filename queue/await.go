package queue

import (
	"context"
	"slices"
	"time"
)

// Await waits until what key is owed at the call has been applied, through any failures. So Add
// and then Await waits for that change. It returns ctx.Err() if ctx ends first, and [ErrShutDown]
// once the queue has shut down.
//
// A key is owed a run while it is running, has an event or a firing, or has its retry timer armed.
// Await returns nil as soon as it is owed nothing, or a run that counts has succeeded: by
// Finish with no error, or by Done if it asked for no retry and was not interrupted. The runs that
// count start after the call. If the key has no event and no firing, so does the one in progress.
//
// Never call it in a run: it keeps the worker that the other key needs, and a few such runs
// deadlock. Return, and have the other key's end add this one, as the kit's WakeOn does.
func (q *Queue[K]) Await(ctx context.Context, key K) error {
	return q.await(ctx, func(tickets *[]ticket[K]) {
		q.locked(func() {
			if debt, owed := q.m.Watch(q.now(), key); owed {
				*tickets = append(*tickets, q.newTicket(key, debt))
			}
		})
	})
}

// AwaitAll is Await for each key that it finds owed a run, walking them as All does. Called after
// the initial list, it tells when that has been applied. Keys that become owed later never hold
// it up, nor does one that is always busy. One that keeps failing does, as does one behind a
// Hold or a pause, so a readiness probe calls AwaitAll once, and not for each request.
func (q *Queue[K]) AwaitAll(ctx context.Context) error {
	return q.await(ctx, func(tickets *[]ticket[K]) {
		q.caughtUp(func() {})
		q.walk(0, q.m.Slots, func(slot int32, _ time.Time) {
			if key, debt, owed := q.m.WatchSlot(slot); owed {
				*tickets = append(*tickets, q.newTicket(key, debt))
			}
		}, func() bool { return ctx.Err() == nil })
	})
}

// await waits for the tickets that collect takes.
func (q *core[K]) await(ctx context.Context, collect func(*[]ticket[K])) (err error) {
	var tickets []ticket[K]
	defer func() { q.endAwait(tickets) }()
	collect(&tickets)
	q.locked(func() {
		err = ctx.Err()
		if q.m.Closed() {
			err = ErrShutDown
		} else if q.closed == nil && len(tickets) > 0 {
			q.closed = make(chan struct{})
		}
	})
	if err != nil {
		return err
	}
	for left := tickets; len(left) > 0; {
		var pending <-chan struct{}
		q.locked(func() {
			for n := 0; n < walkBatch && len(left) > 0; n++ {
				if pending = left[0].pending(); pending != nil {
					return
				}
				left = left[1:]
			}
		})
		switch {
		case pending == nil:
		case err != nil: // only after another look, as the wait may have been over first
			return err
		default:
			select {
			case <-pending:
			case <-q.closed:
				err = ErrShutDown
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
	}
	return nil
}

func (q *core[K]) endAwait(tickets []ticket[K]) {
	for batch := range slices.Chunk(tickets, walkBatch) {
		q.locked(func() {
			for _, t := range batch {
				q.returnTicket(t)
			}
		})
	}
}
