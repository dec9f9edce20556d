package loop

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/wakeq/wakeq/ctrlq/internal/shrink"
	"github.com/wakeq/wakeq/internal/hook"
)

// A Cause is an object whose event has added a key. The key's own is never noted, as the Reason tells of it.
type Cause struct {
	Kind string
	types.NamespacedName
}

func (c Cause) String() string {
	if c.Namespace == "" {
		return c.Kind + " " + c.Name
	}
	return c.Kind + " " + c.NamespacedName.String()
}

// maxCauses is how many a key keeps.
const maxCauses = 4

// A Why is what a watch knows of one of its adds.
type Why struct {
	Cause          // with no Name if it knows of no object
	Unchanged bool // the event is of an initial list or a resync
}

// A note is a Cause that waits for its run.
type note struct {
	Cause
	trigger hook.Set // none if a failed run has left it
	delayed bool
}

// notes are one key's.
type notes struct {
	latest             []note   // the oldest first
	unchanged, changed hook.Set // the triggers that have had an add of each sort
}

func (n *notes) add(next note) {
	n.latest = slices.DeleteFunc(n.latest, func(old note) bool { return old == next })
	if len(n.latest) == maxCauses {
		n.latest = slices.Delete(n.latest, 0, 1)
	}
	n.latest = append(n.latest, next)
}

type causes[K comparable] struct {
	pending shrink.Map[K, notes] // under Queue.mu

	mu      sync.Mutex             // is taken after any other, as the page asks under the queue's lock
	serving shrink.Map[K, []Cause] // by runs in progress; written under both locks
}

// note goes with an add on the trigger, under one hold of q.mu.
func (q *Queue[K]) note(key K, why *Why, trigger hook.Set, delayed bool) {
	n, _ := q.causes.pending.Get(key)
	switch {
	case delayed:
	case why.Unchanged:
		n.unchanged |= trigger
	default:
		n.changed |= trigger
	}
	if why.Name != "" {
		n.add(note{why.Cause, trigger, delayed})
	}
	q.causes.pending.Set(key, n)
}

// takeCauses gives a run that starts the notes that it serves.
func (q *Queue[K]) takeCauses(p *Plan[K]) {
	key := p.Work.Key
	n, ok := q.causes.pending.Get(key)
	if !ok {
		return
	}
	f := q.hook.Facts(key)
	for _, note := range n.latest {
		served := f.Events
		if note.delayed {
			served = f.Firings
		}
		if note.trigger == 0 || note.trigger&served != 0 {
			p.causes = append(slices.DeleteFunc(p.causes, func(c Cause) bool { return c == note.Cause }), note.Cause)
		}
	}
	p.unchanged = f.Firings == 0 && f.Events&^(n.unchanged&^n.changed|q.lifecycle.unchanged()) == 0
	q.prune(key, n, f)
	if p.causes != nil {
		q.causes.mu.Lock()
		defer q.causes.mu.Unlock()
		q.causes.serving.Set(key, p.causes)
	}
}

// prune keeps the notes whose adds have yet to be served.
func (q *Queue[K]) prune(key K, n notes, f hook.Facts) {
	n.latest = slices.DeleteFunc(n.latest, func(n note) bool {
		return n.trigger&f.Pending == 0 && (!n.delayed || n.trigger&f.Armed == 0)
	})
	n.unchanged &= f.Pending
	n.changed &= f.Pending
	if len(n.latest) == 0 && n.unchanged|n.changed == 0 {
		q.causes.pending.Delete(key)
	} else {
		q.causes.pending.Set(key, n)
	}
}

// pruneCauses follows whatever may have taken a key's events or timers away.
func (q *Queue[K]) pruneCauses(key K) {
	n, ok := q.causes.pending.Get(key)
	if !ok {
		return
	}
	f := q.hook.Facts(key)
	if r := q.runs.find(key); f.Running && (r == nil || r.phase == unknown) {
		f.Pending |= f.Events | f.Firings // the run has yet to take its notes
	}
	q.prune(key, n, f)
}

// endCauses follows the end of a run. One that will be retried leaves its causes to the next.
func (q *Queue[K]) endCauses(r *run[K], carry bool) {
	q.pruneCauses(r.Key)
	if n, ok := q.causes.pending.Get(r.Key); ok && carry {
		n.changed |= n.unchanged // the next run also has this one's work to do
		q.causes.pending.Set(r.Key, n)
	}
	if r.plan == nil || r.plan.causes == nil {
		return
	}
	if carry && q.hook.Facts(r.Key) != (hook.Facts{}) {
		n, _ := q.causes.pending.Get(r.Key)
		newer := n.latest
		n.latest = nil
		for _, c := range r.plan.causes {
			n.add(note{Cause: c})
		}
		for _, note := range newer {
			n.add(note)
		}
		q.causes.pending.Set(r.Key, n)
	}
	q.causes.mu.Lock()
	defer q.causes.mu.Unlock()
	q.causes.serving.Delete(r.Key)
}

// CausesOf returns those of key's run in progress. It may be called under Native's lock.
func (q *Queue[K]) CausesOf(key K) []Cause {
	q.causes.mu.Lock()
	defer q.causes.mu.Unlock()
	causes, _ := q.causes.serving.Get(key)
	return causes
}

// Causes returns the run's, the oldest first, and whether its Reason has an event of the key's own object.
func (p *Plan[K]) Causes() (others []Cause, own bool) {
	return p.causes, p.q.cfg.Lifecycle && slices.ContainsFunc(EventNames[:], p.Work.Reason.Has)
}

// Unchanged reports whether only initial lists and resyncs have caused the run. It is false
// while the key is failing, as a run that then did nothing would end the retries.
func (p *Plan[K]) Unchanged() bool {
	names := p.Work.Reason.Names()
	own := !slices.ContainsFunc(names, func(name string) bool { return name != EventNames[Listed] && name != EventNames[Resynced] })
	if !own && !p.unchanged || len(names) == 0 {
		return false
	}
	f := p.q.hook.Facts(p.Work.Key)
	return (f.Armed|f.Pending)&p.q.retries == 0 && p.q.Native.NumRequeues(p.Work.Key) == 0
}
