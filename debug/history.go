package debug

import (
	"iter"
	"slices"
	"time"

	"github.com/wakeq/wakeq/internal/caller"
	"github.com/wakeq/wakeq/internal/hook"
	"github.com/wakeq/wakeq/queue"
)

const runsPerKey = 8

// A history has the last runs of the keys that ran last. Its pasts are in a ring, in the order
// of their keys' last runs, and link by the numbers that places has.
type history struct {
	limit  int
	pasts  []past // none is ever taken out, so they can be read in parts
	latest int32  // the oldest follows it
	lost   bool   // some key has had to go
}

// A past is the last runs of one key.
type past struct {
	slot         int32
	older, newer int32
	latest       int32 // in runs, which is a ring once it is full
	runs         []pastRun
}

type pastRun struct {
	start       time.Duration // after Register
	waited, ran time.Duration
	reason      queue.Reason
	askers      caller.Notes
	priority    int
	err         string
	causes      iter.Seq[string] // or nil
	hot, ended  bool
	outcome     outcome
}

// An outcome is a hook.Outcome, or else requeued, which to the queue is a failure.
type outcome uint8

const (
	succeeded   = outcome(hook.Succeeded)
	failed      = outcome(hook.Failed)
	interrupted = outcome(hook.Interrupted)
	requeued    = interrupted + 1
)

var outcomeNames = [...]string{succeeded: "succeeded", failed: "failed", interrupted: "interrupted", requeued: "requeued"}

func (h *history) at(n int32) *past { return &h.pasts[n-1] }

// remember returns the past of the key in a slot, which is now the latest.
func (r *recorder[K]) remember(slot int32) *past {
	h, n := &r.history, r.places(slot).past
	switch {
	case n == 0 && len(h.pasts) < h.limit:
		n = int32(len(h.pasts) + 1)
		h.pasts = append(h.pasts, past{slot: slot, older: n, newer: n})
		if n > 1 {
			h.moveUp(n)
		}
	case n == 0: // the oldest becomes the latest, without a move
		n = h.at(h.latest).newer
		p := h.at(n)
		r.places(p.slot).past = 0
		r.release(p.slot)
		clear(p.runs)
		p.slot, p.runs, h.lost = slot, p.runs[:0], true
	case n != h.latest:
		h.moveUp(n)
	}
	h.latest, r.places(slot).past = n, n
	return h.at(n)
}

// moveUp puts a past that is not the latest right after the one that is.
func (h *history) moveUp(n int32) {
	p, latest := h.at(n), h.at(h.latest)
	h.at(p.older).newer, h.at(p.newer).older = p.newer, p.older
	p.older, p.newer = h.latest, latest.newer
	h.at(p.newer).older, latest.newer = n, n
}

// add returns the room for a new run.
func (p *past) add() *pastRun {
	if len(p.runs) < runsPerKey {
		p.latest, p.runs = int32(len(p.runs)), append(p.runs, pastRun{})
	} else {
		p.latest = (p.latest + 1) % runsPerKey
	}
	return p.last()
}

func (p *past) last() *pastRun { return &p.runs[p.latest] }

func (p *past) latestFirst() []pastRun {
	runs := slices.Concat(p.runs[p.latest+1:], p.runs[:p.latest+1])
	slices.Reverse(runs)
	return runs
}

// shown returns p as it is in an answer. It calls the user's causes, so no lock may be held.
func (s *scan[K]) shown(p *pastRun) run {
	r := run{
		Start: s.since.Add(p.start), Reason: p.reason, Priority: p.priority, Hot: p.hot, Waited: p.waited.Seconds(),
		Error: p.err, Causes: clipAll(p.causes), Callers: s.askers(p.askers),
	}
	if p.ended {
		r.End, r.Outcome = r.Start.Add(p.ran), outcomeNames[p.outcome]
	}
	return r
}

// historyLost reports whether the history has let any key go.
func (r *recorder[K]) historyLost() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.history.lost
}

// inHistory reports whether the history has key.
func (r *recorder[K]) inHistory(key K) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.lookUp(key).past > 0
}

// historyKeys yields the keys of the history, without holding the lock.
func (r *recorder[K]) historyKeys() iter.Seq[K] {
	return func(yield func(K) bool) {
		var batch []K
		for from := 0; from == 0 || len(batch) == readBatch; from += readBatch {
			batch = batch[:0]
			r.mu.Lock()
			for _, p := range r.history.pasts[from:min(from+readBatch, len(r.history.pasts))] {
				batch = append(batch, r.keys.At(p.slot).Key)
			}
			r.mu.Unlock()
			for _, key := range batch {
				if !yield(key) {
					return
				}
			}
		}
	}
}
