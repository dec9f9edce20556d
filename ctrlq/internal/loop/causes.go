package loop

import (
	"slices"
	"sync"
	"sync/atomic"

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

// notes are one key's. Most have one note, and go to their run as they are, so they are all that an event allocates.
type notes struct {
	latest             []note   // the oldest first
	unchanged, changed hook.Set // the triggers that have had an add of each sort
	first              [1]note
}

func (n *notes) add(next note) {
	if n.latest == nil {
		n.latest = n.first[:0]
	}
	n.keep(func(old note) bool { return old != next })
	if len(n.latest) == maxCauses {
		n.latest = slices.Delete(n.latest, 0, 1)
	}
	n.latest = append(n.latest, next)
}

func (n *notes) keep(wanted func(note) bool) {
	n.latest = slices.DeleteFunc(n.latest, func(n note) bool { return !wanted(n) })
}

// causes returns each object once, at its latest place. n may be nil.
func (n *notes) causes() (causes []Cause) {
	if n == nil {
		return nil
	}
	for _, note := range n.latest {
		causes = append(slices.DeleteFunc(causes, func(c Cause) bool { return c == note.Cause }), note.Cause)
	}
	return causes
}

type causes[K comparable] struct {
	// Under Queue.mu:
	pending shrink.Map[K, *notes]
	delays  bool // some note has been of a delayed add, whose timer a run may cancel

	shown   atomic.Bool
	mu      sync.Mutex            // is taken after any other, as the page asks under the queue's lock
	serving shrink.Map[K, *notes] // by runs in progress, once they are shown; written under both locks
}

func (q *Queue[K]) notesOf(key K) *notes {
	n, ok := q.causes.pending.Get(key)
	if !ok {
		n = new(notes)
		q.causes.pending.Set(key, n)
	}
	return n
}

// note goes with an add on the trigger, under one hold of q.mu.
func (q *Queue[K]) note(key K, why *Why, trigger hook.Set, delayed bool) {
	n := q.notesOf(key)
	switch {
	case delayed:
		q.causes.delays = true
	case why.Unchanged:
		n.unchanged |= trigger
	default:
		n.changed |= trigger
	}
	if why.Name != "" {
		n.add(note{why.Cause, trigger, delayed})
	}
}

// takeCauses gives a run that starts the notes that it serves.
func (q *Queue[K]) takeCauses(p *Plan[K]) {
	key := p.Work.Key
	n, ok := q.causes.pending.Get(key)
	if !ok {
		return
	}
	f := q.hook.Facts(key)
	p.unchanged = f.Firings == 0 && f.Events&^(n.unchanged&^n.changed|q.lifecycle.unchanged()) == 0
	if f.Pending == 0 && !q.causes.delays {
		q.causes.pending.Delete(key)
		p.notes = n
	} else {
		p.notes = &notes{latest: slices.Clone(n.latest)}
		q.prune(key, n, f)
	}
	p.notes.keep(func(n note) bool {
		return n.trigger == 0 || n.delayed && n.trigger&f.Firings != 0 || !n.delayed && n.trigger&f.Events != 0
	})
	if q.causes.shown.Load() {
		q.causes.mu.Lock()
		defer q.causes.mu.Unlock()
		q.causes.serving.Set(key, p.notes)
	}
}

// prune keeps the notes whose adds have yet to be served.
func (q *Queue[K]) prune(key K, n *notes, f hook.Facts) {
	n.keep(func(n note) bool { return n.trigger&f.Pending != 0 || n.delayed && n.trigger&f.Armed != 0 })
	n.unchanged &= f.Pending
	n.changed &= f.Pending
	if len(n.latest) == 0 && n.unchanged|n.changed == 0 {
		q.causes.pending.Delete(key)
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
	if q.causes.delays {
		q.pruneCauses(r.Key)
	}
	if r.plan == nil {
		return
	}
	if carry {
		q.carryCauses(r.Key, r.plan.notes.causes())
	}
	if q.causes.serving.Len() > 0 {
		q.causes.mu.Lock()
		defer q.causes.mu.Unlock()
		q.causes.serving.Delete(r.Key)
	}
}

func (q *Queue[K]) carryCauses(key K, causes []Cause) {
	if _, newer := q.causes.pending.Get(key); !newer && (causes == nil || q.hook.Facts(key) == hook.Facts{}) {
		return
	}
	n := q.notesOf(key)
	n.changed |= n.unchanged // the next run also has this one's work to do
	newer := slices.Clone(n.latest)
	n.latest = nil
	for _, c := range causes {
		n.add(note{Cause: c})
	}
	for _, note := range newer {
		n.add(note)
	}
}

// ShowCauses returns a function for those of a key's run in progress, which may be called under Native's lock.
func (q *Queue[K]) ShowCauses() func(K) []Cause {
	q.causes.shown.Store(true)
	return func(key K) []Cause {
		q.causes.mu.Lock()
		defer q.causes.mu.Unlock()
		n, _ := q.causes.serving.Get(key)
		return n.causes()
	}
}

// Causes returns the run's, the oldest first, and whether its Reason has an event of the key's own object.
func (p *Plan[K]) Causes() (others []Cause, own bool) {
	return p.notes.causes(), p.q.cfg.Lifecycle && slices.ContainsFunc(EventNames[:], p.Work.Reason.Has)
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
