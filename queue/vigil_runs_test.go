package queue_test

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/wakeq/wakeq/queue"
)

// A vigilRun is a run that the vigil knows of, and so may end.
type vigilRun struct {
	key         string
	contexts    []context.Context
	interrupted bool
}

// disturbRun edits a running key, or asks for its run's context.
func (v *vigil) disturbRun() {
	if len(v.running) == 0 {
		return
	}
	run := v.running[v.r.IntN(len(v.running))]
	if v.r.IntN(2) == 0 {
		run.contexts = append(run.contexts, v.q.RunContext(context.Background(), run.key))
		return
	}
	v.q.Trigger("edit").Add(run.key)
	run.interrupted = run.interrupted || v.interrupts && !v.closed
}

// endRun ends the oldest run in one of the ways that there are. A retry that it arms comes in d.
func (v *vigil) endRun(d time.Duration) {
	if len(v.running) == 0 {
		return
	}
	run, key := v.running[0], v.running[0].key
	v.running, v.ended = v.running[1:], append(v.ended, run)
	switch n := v.r.IntN(5); n {
	case 0:
		v.expect(run, !run.interrupted)
		v.q.Done(key)
	case 1, 2:
		delete(v.retries, key)
		v.expect(run, true)
		v.q.Finish(key, nil)
	default:
		if n == 3 {
			v.q.Trigger("poll").After(key, 0, queue.Earliest) // if it is gated, it will wait for the retry
		}
		if !run.interrupted && (v.replace || !v.retries[key].After(time.Now())) {
			v.retries[key] = time.Now().Add(d)
		}
		v.limiter.d, v.lastFailed = d, key
		v.expect(run, false)
		v.q.Finish(key, errFailed)
	}
}

// expect notes what must follow the end of a run. It comes first, as a worker may have the key right after.
func (v *vigil) expect(run *vigilRun, success bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if success {
		v.succeeded[run.key] = v.handOuts[run.key]
	}
	if retry := v.retries[run.key]; run.interrupted {
		v.deadlines[run.key] = time.Now()
	} else if retry.After(time.Now()) {
		v.deadlines[run.key] = retry
	}
}

// cutBackoffShort runs a key before its retry, so that the RetryPolicy matters if it fails again. Or it
// cancels the retry, which opens the gate for a poll or leaves the key owed nothing.
func (v *vigil) cutBackoffShort() {
	key := v.lastFailed
	if !v.retries[key].After(time.Now()) {
		return
	}
	if v.r.IntN(3) > 0 {
		v.q.Add(key)
		return
	}
	v.mu.Lock()
	if delete(v.deadlines, key); v.states[key] == queue.Held {
		v.deadlines[key] = time.Now()
	}
	v.mu.Unlock()
	delete(v.retries, key)
	v.q.Trigger("retry").Cancel(key)
}

func (v *vigil) missedByContexts() string {
	open := func(run *vigilRun) bool {
		return slices.ContainsFunc(run.contexts, func(ctx context.Context) bool { return ctx.Err() == nil })
	}
	for _, run := range v.running {
		if run.interrupted && open(run) {
			return "the interrupt of " + run.key
		}
	}
	if i := slices.IndexFunc(v.ended, open); i >= 0 {
		return "the end of the run of " + v.ended[i].key
	}
	v.ended = nil
	return ""
}

// An awaiter is one call of Await, or with no key of AwaitAll, on a goroutine of its own.
type awaiter struct {
	worker
	key       string
	cancelled bool

	// needs has, for each key that it may be waiting for, the number of a run that surely counts. The call races
	// with those after it, so this is nil until all are blocked.
	needs map[string]int
}

// await starts an awaiter, and now and then cancels another.
func (v *vigil) await() {
	ctx, cancel := context.WithCancel(context.Background())
	a := &awaiter{worker: worker{cancel, make(chan string, 1)}}
	switch n := v.r.IntN(6); {
	case n == 0 && len(v.awaiters) > 0:
		other := v.awaiters[v.r.IntN(len(v.awaiters))]
		other.cancel()
		other.cancelled = true
		fallthrough
	case n == 1:
		a.key = v.key(v.keys - v.r.IntN(3))
	case n == 2:
		a.key = v.lastFailed
	case n == 3 && len(v.running) > 0:
		a.key = v.running[0].key
	}
	v.awaiters = append(v.awaiters, a)
	go func() {
		defer close(a.result)
		if a.key == "" {
			_ = v.q.AwaitAll(ctx)
		} else {
			_ = v.q.Await(ctx, a.key)
		}
	}()
}

// mayBeOwed is false only if the key is owed no run. It needs v.mu.
func (v *vigil) mayBeOwed(key string) bool {
	return v.states[key] > queue.Waiting || v.states[key] == queue.Waiting && !v.retries[key].IsZero()
}

// missedByAwaiters needs v.mu.
func (v *vigil) missedByAwaiters() string {
	v.awaiters = slices.DeleteFunc(v.awaiters, func(a *awaiter) bool { return a.poll() != blocked })
	for _, a := range v.awaiters {
		if a.needs == nil {
			a.needs = v.runsThatCount(a.key)
		}
		maps.DeleteFunc(a.needs, func(key string, run int) bool { return v.succeeded[key] >= run || !v.mayBeOwed(key) })
		switch {
		case v.closed || a.cancelled:
			return "the shutdown, or the end of an awaiter's context"
		case len(a.needs) > 0:
		case a.key == "":
			return "the last key of an AwaitAll"
		default:
			return "the awaited key " + a.key
		}
	}
	return ""
}

func (v *vigil) runsThatCount(only string) map[string]int {
	runs := map[string]int{}
	for key, state := range v.states {
		if only != "" && key != only {
			continue
		}
		if runs[key] = v.handOuts[key]; state != queue.Running {
			runs[key]++
		}
	}
	return runs
}
