package control

import (
	"slices"
	"time"

	"github.com/wakeq/wakeq/ctrlq/internal/echo"
	"github.com/wakeq/wakeq/internal/hook"
)

// echoes are what a key's runs have written lately.
//
// An event often comes before the answer to its write, and whether an echo is empty depends on how the
// run ends. The key is running then, so such an event is parked, and a firing keeps the key its place.
type echoes[K comparable] struct {
	echo.Row
	writing int // the writes of the run in progress that have had no answer
	parked  []arrival[K]
	holding bool // that firing is there
}

// maxParked bounds what a run of very many writes keeps. The rest of its echoes count as another writer's.
const maxParked = 256

// Writing implements echo.Writer.
func (r *Run[K]) Writing() bool {
	c := r.c
	c.mu.Lock()
	defer c.mu.Unlock()
	if r.record == nil || r.isStale() {
		return false
	}
	if r.record.echoes == nil {
		r.record.echoes = new(echoes[K])
		c.rows.Add(1)
		c.linger(r.record)
	}
	r.record.echoes.writing++
	return true
}

// Wrote implements echo.Writer.
func (r *Run[K]) Wrote(w echo.Write) {
	c := r.c
	c.mu.Lock()
	defer c.mu.Unlock()
	if r.record == nil || r.isStale() {
		return
	}
	e := r.record.echoes
	e.Wrote(w)
	if e.writing--; e.writing == 0 {
		c.admitForeign(r.record)
	}
}

// admitForeign lets through the parked events that no answer has claimed.
func (c *Controller[K]) admitForeign(r *record[K]) {
	r.echoes.parked = slices.DeleteFunc(r.echoes.parked, func(a arrival[K]) bool {
		foreign := !r.echoes.IsEcho(a.Before, a.After)
		if foreign {
			c.admit(r, &a)
		}
		return foreign
	})
}

// receive runs r's key for an event, at once unless that is an empty echo of a loop.
func (c *Controller[K]) receive(r *record[K], a *arrival[K]) {
	e := r.echoes
	mayBeEcho := e != nil && a.After != nil && !a.Unchanged() && (!a.Own || a.happening == updated || a.happening == edited)
	switch {
	case !mayBeEcho || len(e.parked) == maxParked || e.writing == 0 && !e.IsEcho(a.Before, a.After):
		c.admit(r, a)
	case r.run != nil && r.run.handle != nil:
		e.parked, e.holding = append(e.parked, *a), true
		c.engine.Postpone(r.key, 0, a.priority)
	default:
		if wait := c.admitEcho(r, a); wait > 0 {
			c.engine.Postpone(r.key, wait, a.priority)
		}
	}
}

// admitEcho runs r's key for an echo, or else returns how long that must wait.
func (c *Controller[K]) admitEcho(r *record[K], a *arrival[K]) (wait time.Duration) {
	key, _ := KeyOf[K](&a.Change)
	wait, looping := r.echoes.Judge(time.Now(), a.Before, a.After, a.Own || key == r.key && a.Kind == c.kind)
	if looping {
		c.logLoop(r)
	}
	if c.cfg.Unbraked {
		wait = 0
	}
	t := a.trigger
	if a.Own || wait > 0 {
		t = &c.names.echo
	}
	if wait == 0 {
		c.engine.Event(r.key, t, a.priority, false)
	}
	if !a.Own {
		cause := causeOf(&a.Change)
		cause.Echo = true
		c.note(r, cause, t.set, false, wait > 0)
	}
	return wait
}

// serveEchoes follows a hand-out. Any run serves the echoes that wait.
func (c *Controller[K]) serveEchoes(r *record[K]) {
	now := time.Now()
	if r.echoes.Rested(now.Add(-c.engine.Facts(r.key).Waited)) {
		c.forgetEchoes(r)
	} else if r.echoes.Began(now) {
		c.engine.Retract(r.key)
	}
}

// endEchoes settles the events that a run has parked, and reports whether any write of that run was seen.
func (c *Controller[K]) endEchoes(r *record[K]) (wrote bool) {
	e, ending := r.echoes, echo.Succeeded
	if err := r.run.result.Err; err == hook.ErrRequeued { //nolint:errorlint // only resultOf makes it
		ending = echo.Requeued
	} else if err != nil {
		ending = echo.Failed
	}
	e.writing, wrote = 0, e.Ended(time.Now(), ending)
	c.admitForeign(r)
	var wait time.Duration
	var priority int
	for i := range e.parked {
		a := &e.parked[i]
		if d := c.admitEcho(r, a); d > 0 && (wait == 0 || a.priority > priority) {
			wait, priority = d, a.priority
		}
	}
	if e.holding {
		c.engine.Retract(r.key)
	}
	if wait > 0 {
		c.engine.Postpone(r.key, wait, priority)
	}
	e.parked, e.holding = slices.Delete(e.parked, 0, len(e.parked)), false
	return wrote
}

// forgetEchoes takes whatever is parked for another writer's.
func (c *Controller[K]) forgetEchoes(r *record[K]) {
	e := r.echoes
	for i := range e.parked {
		c.admit(r, &e.parked[i])
	}
	if e.holding {
		c.engine.Retract(r.key)
	}
	r.echoes = nil
	c.rows.Add(-1)
}

// loopOf returns the loop that r's key is in, if any.
func (c *Controller[K]) loopOf(r *record[K]) (l echo.Loop, ok bool) {
	if r.echoes != nil {
		l, ok = r.echoes.Loop()
	}
	return l, ok
}

// Slows reports whether the echoes of such a loop wait.
func (c *Controller[K]) Slows(l echo.Loop) bool {
	return l.Empty && !c.cfg.Unbraked && c.cfg.Stock == nil
}

func (c *Controller[K]) logLoop(r *record[K]) {
	l, _ := c.loopOf(r)
	key, message := r.key, "This object is reconciled without rest, as each run writes and so causes the next"
	if l.Empty {
		message = "This object is reconciled in a loop, as each run writes the same content again"
	}
	c.after = append(c.after, func() {
		c.cfg.Log.Info(message, "object", key, "fields", l.Fields, "runs", l.Runs, "slowed", c.Slows(l))
	})
}

// Loops returns the keys that are looping.
func (c *Controller[K]) Loops() map[K]echo.Loop {
	c.mu.Lock()
	defer c.mu.Unlock()
	loops := map[K]echo.Loop{}
	for _, r := range c.lingering {
		if l, ok := c.loopOf(r); ok {
			loops[r.key] = l
		}
	}
	return loops
}
