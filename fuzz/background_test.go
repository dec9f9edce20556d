package fuzz

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/wakeq/wakeq/fuzz/internal/model"
	"github.com/wakeq/wakeq/queue"
)

// A wait is a call that may block, and so has a goroutine, or else a run's context.
type wait struct {
	verb    string
	got     func() string
	want    func(last op) string // is asked after each call
	cancel  context.CancelFunc   // or nil
	applied func() error         // the ledger's check of an outcome of ok, or nil
	outcome string
}

func contextOutcome(r *model.Run) string {
	switch {
	case r != nil && r.Interrupted:
		return formatOutcome(true, queue.ErrInterrupted)
	case r == nil || r.Ended:
		return formatOutcome(true, context.Canceled)
	}
	return formatOutcome(false, nil)
}

// begin starts a wait, on the queue and on the model.
func (w *twin) begin(o op) {
	x, id := &wait{verb: o.verb}, len(w.waits)
	w.waits, w.waiting = append(w.waits, x), append(w.waiting, x)
	awaited := func(op) string { return formatOutcome(w.model.Awaited(id)) }
	switch o.verb {
	case "context":
		ctx, run := w.q.RunContext(context.Background(), o.key), w.model.Run(o.key)
		x.got = func() string { return formatOutcome(ctx.Err() != nil, context.Cause(ctx)) }
		x.want = func(op) string { return contextOutcome(run) }
	case "await":
		w.model.Await(id, o.key)
		x.applied = w.ledger.await(w.ledger.account(o.key))
		x.start(func(ctx context.Context) error { return w.q.Await(ctx, o.key) }, awaited)
	case "awaitall":
		w.model.AwaitAll(id)
		x.applied = w.ledger.await(w.ledger.accounts...)
		x.start(w.q.AwaitAll, awaited)
	case "drain":
		x.applied = w.ledger.drained
		x.start(w.q.Drain, func(op) string { return formatDrain(w.model.Drained()) })
	case "shutdownwithdrain":
		x.start(func(context.Context) error {
			w.q.ShutDownWithDrain()
			return nil
		}, func(last op) string {
			return formatOutcome(w.model.Stats().Running == 0 || last.verb == "shutdown", nil)
		})
		x.cancel = nil
	}
}

func (x *wait) start(call func(context.Context) error, want func(op) string) {
	var result atomic.Pointer[error]
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		err := call(ctx)
		result.Store(&err)
	}()
	x.want, x.cancel = want, cancel
	x.got = func() string {
		if err := result.Load(); err != nil {
			return formatOutcome(true, *err)
		}
		return formatOutcome(false, nil)
	}
}

func (w *twin) giveUp() {
	if i := slices.IndexFunc(w.waiting, func(x *wait) bool { return x.cancel != nil }); i >= 0 {
		w.waiting[i].cancel()
		w.waiting[i].want = func(op) string { return formatOutcome(true, context.Canceled) }
	}
}

// checkWaits follows each call, once all goroutines are blocked.
func (w *twin) checkWaits(last op) error {
	for _, x := range w.waiting {
		x.outcome = x.got()
		if x.outcome == "ok" && x.applied != nil {
			if err := x.applied(); err != nil {
				return fmt.Errorf("a promise is broken: %w", err)
			}
		}
		if want := x.want(last); x.outcome != want {
			return fmt.Errorf("the outcome of %s is %q, and in the model %q", x.verb, x.outcome, want)
		}
	}
	w.waiting = slices.DeleteFunc(w.waiting, func(x *wait) bool { return x.outcome != "waiting" })
	return nil
}

// outcomes returns those of the waits in order, but for those that it has already shown to be over.
func (w *twin) outcomes() string {
	var all words
	for _, x := range w.waits {
		if x.outcome != "" {
			all = append(all, x.outcome)
		}
		if x.outcome != "waiting" {
			x.outcome = ""
		}
	}
	return all.String()
}

func (w *twin) draining() (n int) {
	for _, x := range w.waiting {
		if strings.HasSuffix(x.verb, "drain") {
			n++
		}
	}
	return n
}
