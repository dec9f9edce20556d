package control

import (
	"iter"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/internal/hook"
)

// A Cause is an object whose event has added a key. The key's own is never noted, as the Reason tells of it.
type Cause struct {
	Kind string
	types.NamespacedName
	Echo bool
}

func (c Cause) String() string {
	text := c.Kind + " " + c.Name
	if c.Namespace != "" {
		text = c.Kind + " " + c.NamespacedName.String()
	}
	if c.Echo {
		text += " (echo)"
	}
	return text
}

func causeOf(ch *Change) Cause {
	return Cause{Kind: ch.Kind, NamespacedName: client.ObjectKeyFromObject(ch.Object())}
}

func namesOf(causes []Cause) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, c := range causes {
			if !yield(c.String()) {
				return
			}
		}
	}
}

// maxCauses is how many a key keeps.
const maxCauses = 4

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
	allUnchanged       bool     // once a run has them: only lists and resyncs have caused it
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

// causes returns each object once, at its latest place. It is an echo only if each of its events was. n may be nil.
func (n *notes) causes() (causes []Cause) {
	if n == nil {
		return nil
	}
	for _, note := range n.latest {
		if i := slices.IndexFunc(causes, func(c Cause) bool { return c.Kind == note.Kind && c.NamespacedName == note.NamespacedName }); i >= 0 {
			note.Echo = note.Echo && causes[i].Echo
			causes = slices.Delete(causes, i, i+1)
		}
		causes = append(causes, note.Cause)
	}
	return causes
}

// note goes with an add on the trigger, under one hold of the lock. The stock queue cannot say which run serves it.
func (c *Controller[K]) note(r *record[K], cause Cause, trigger hook.Set, unchanged, delayed bool) {
	if c.cfg.Stock != nil {
		return
	}
	if r.notes == nil {
		r.notes = new(notes)
	}
	switch {
	case delayed:
	case unchanged:
		r.notes.unchanged |= trigger
	default:
		r.notes.changed |= trigger
	}
	r.notes.add(note{cause, trigger, delayed})
}

// takeCauses gives a run that starts the notes that it serves.
func (c *Controller[K]) takeCauses(r *record[K], run *Run[K]) {
	n, f := r.notes, c.engine.Facts(r.key)
	unchanged := f.Firings == 0 && f.Events&^(n.unchanged&^n.changed|c.names.events[listed].set|c.names.events[resynced].set) == 0
	if f.Pending == 0 && !slices.ContainsFunc(n.latest, func(n note) bool { return n.delayed }) {
		run.notes, r.notes = n, nil
	} else {
		run.notes = &notes{latest: slices.Clone(n.latest)}
		r.prune(f)
	}
	run.notes.allUnchanged = unchanged
	run.notes.keep(func(n note) bool {
		return n.trigger == 0 || n.trigger == c.names.echo.set || n.delayed && n.trigger&f.Firings != 0 || !n.delayed && n.trigger&f.Events != 0
	})
}

// prune keeps the notes whose adds have yet to be served.
func (r *record[K]) prune(f hook.Facts) {
	n := r.notes
	n.keep(func(n note) bool { return n.trigger&f.Pending != 0 || n.delayed && n.trigger&f.Armed != 0 })
	n.unchanged &= f.Pending
	n.changed &= f.Pending
	if len(n.latest) == 0 && n.unchanged|n.changed == 0 {
		r.notes = nil
	}
}

// pruneCauses follows whatever may have taken a key's events or timers away.
func (c *Controller[K]) pruneCauses(r *record[K]) {
	if r.notes == nil {
		return
	}
	f := c.engine.Facts(r.key)
	if f.Running && (r.run == nil || r.run.handle == nil) {
		f.Pending |= f.Events | f.Firings // the run has yet to take its notes
	}
	r.prune(f)
}

// endCauses follows the end of a run. One that will be retried leaves its causes to the next.
func (c *Controller[K]) endCauses(r *record[K]) {
	run := r.run
	if r.notes == nil && (run.handle == nil || run.handle.notes == nil || !run.result.Retry) {
		return
	}
	// Another worker may have been handed the key already, and has yet to take its notes.
	f := c.engine.Facts(r.key)
	f.Pending |= f.Events | f.Firings
	if r.notes != nil {
		r.prune(f)
	}
	if run.handle == nil || !run.result.Retry || run.stale || f == (hook.Facts{}) {
		return
	}
	carried := new(notes)
	for _, cause := range run.handle.notes.causes() {
		carried.add(note{Cause: cause})
	}
	if newer := r.notes; newer != nil {
		carried.changed = newer.changed | newer.unchanged // the next run also has this one's work to do
		for _, note := range newer.latest {
			carried.add(note)
		}
	}
	r.notes = carried
}

// ShowCauses returns a function for the names of those of a key's run in progress, which may be called under Native's lock.
func (c *Controller[K]) ShowCauses() func(K) iter.Seq[string] {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.peeked = true
	return func(key K) iter.Seq[string] {
		c.peek.Lock()
		defer c.peek.Unlock()
		if r := c.lookUp(key); r != nil && r.run != nil && r.run.handle != nil && r.run.handle.notes != nil {
			return namesOf(r.run.handle.notes.causes())
		}
		return nil
	}
}

// Causes implements AnyRun. It puts the key's own object first.
func (r *Run[K]) Causes() []Cause {
	others, reason := r.notes.causes(), r.work.Reason
	req, named := any(r.work.Key).(reconcile.Request)
	self := Cause{Kind: r.c.kind, NamespacedName: req.NamespacedName, Echo: !slices.ContainsFunc(eventNames[:], reason.Has)}
	listed := slices.ContainsFunc(others, func(c Cause) bool { return c.Kind == self.Kind && c.NamespacedName == self.NamespacedName })
	// An echo that has waited has the Reason "echo" whatever its kind.
	ofOther := slices.ContainsFunc(others, func(c Cause) bool { return c.Echo && !reason.Has(c.Kind) })
	if !named || self.Kind == "" || listed || self.Echo && (!reason.Has("echo") || ofOther) {
		return others
	}
	return append([]Cause{self}, others...)
}

// Unchanged implements AnyRun. It is false while the key is failing, as a run that then did nothing would end the retries.
func (r *Run[K]) Unchanged() bool {
	names := r.work.Reason.Names()
	own := !slices.ContainsFunc(names, func(name string) bool { return name != eventNames[listed] && name != eventNames[resynced] })
	if len(names) == 0 || !own && (r.notes == nil || !r.notes.allUnchanged) {
		return false
	}
	f := r.c.engine.Facts(r.work.Key)
	return (f.Armed|f.Pending)&r.c.names.retry.set == 0 && r.c.NumRequeues(r.work.Key) == 0
}
