package queue

import "context"

// Serve makes one of Run's runs, on the caller's goroutine.
func (q *Queue[K]) Serve(ctx context.Context, w Work[K], fn func(context.Context, Work[K]) error) {
	q.serve(ctx, w, fn)
}
