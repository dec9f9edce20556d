package workqueue

import (
	"context"

	upstream "k8s.io/client-go/util/workqueue"
)

// TypedInterface is a queue without timers.
type TypedInterface[T comparable] = upstream.TypedInterface[T]

// Pausable is a queue whose hand-outs can be stopped. Every wakeq queue is one, with any
// version of client-go. Those of client-go are from v0.38, whose leader election pauses them.
type Pausable interface {
	Pause()
	Resume()
}

// Typed is client-go's queue without timers.
type Typed[T comparable] = upstream.Typed[T]

// TypedQueueConfig sets up a [Typed].
type TypedQueueConfig[T comparable] = upstream.TypedQueueConfig[T]

// Queue stores and orders the keys of a [Typed].
type Queue[T comparable] = upstream.Queue[T]

// DefaultQueue returns a [Queue] that is first in, first out.
func DefaultQueue[T comparable]() Queue[T] { return upstream.DefaultQueue[T]() }

// NewTyped is [NewTypedWithConfig] with the zero config.
func NewTyped[T comparable]() *Typed[T] { return upstream.NewTyped[T]() }

// NewTypedWithConfig returns client-go's own queue: without timers it has no
// deadline to lose.
func NewTypedWithConfig[T comparable](config TypedQueueConfig[T]) *Typed[T] {
	return upstream.NewTypedWithConfig(config)
}

// DoWorkPieceFunc does one of the pieces of [ParallelizeUntil].
type DoWorkPieceFunc = upstream.DoWorkPieceFunc

// Options is an option of [ParallelizeUntil].
type Options = upstream.Options

// WithChunkSize makes [ParallelizeUntil] give each worker c pieces at a time. It is
// a variable because client-go does not export the type in its signature.
var WithChunkSize = upstream.WithChunkSize

// ParallelizeUntil calls doWorkPiece for each number below pieces, on at most
// workers goroutines, and starts no more calls once ctx has ended.
func ParallelizeUntil(ctx context.Context, workers, pieces int, doWorkPiece DoWorkPieceFunc, opts ...Options) {
	upstream.ParallelizeUntil(ctx, workers, pieces, doWorkPiece, opts...)
}
