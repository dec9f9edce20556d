package fuzz

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/wakeq/wakeq/fuzz/internal/model"
	"github.com/wakeq/wakeq/queue"
)

var (
	epoch     = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	errFailed = errors.New("the run failed")
)

// A retryAfter wraps a RetryAfterError, and is equal to another with the same delay.
type retryAfter time.Duration

func (d retryAfter) Error() string { return d.Unwrap().Error() }
func (d retryAfter) Unwrap() error { return queue.RetryAfter(time.Duration(d), errFailed) }

// A stillClock moves only when it is stepped, and its timers never ring: what a
// call sees, that call has worked out itself.
type stillClock struct {
	mu  sync.Mutex
	now time.Time
}

func (c *stillClock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now
}

func (c *stillClock) After(time.Duration) <-chan time.Time { return make(chan time.Time) }

func (c *stillClock) step(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.now = c.now.Add(d)
}

// elapsed returns the queue's time at t.
func elapsed(t time.Time) time.Duration { return min(max(t.Sub(epoch), -model.Never), model.Never-1) }

// A driver makes a script's calls on a queue. It must live in a synctest bubble,
// where a timeout passes only once everything is blocked.
type driver struct {
	*stage
	q     *queue.Queue[string]
	clock *stillClock

	mu         sync.Mutex
	triggers   map[string]queue.Trigger[string] // kept, as asking for one is a call that could hide what the queue has put off
	sets       map[queue.Reason]model.Set
	limiters   map[string]*rate.Limiter
	changed    map[string]bool // by setpace
	asked      map[string]int  // of GroupLimits, but by RefreshLimits
	refreshing bool
}

// newDriver lets adjust change the queue's Config.
func newDriver(s *stage, adjust func(*driver, *queue.Config[string])) *driver {
	d := &driver{
		stage: s, clock: &stillClock{now: epoch}, triggers: map[string]queue.Trigger[string]{}, sets: map[queue.Reason]model.Set{},
		limiters: map[string]*rate.Limiter{}, changed: map[string]bool{}, asked: map[string]int{},
	}
	cfg := queue.Config[string]{
		Clock: d.clock, Debounce: s.debounce, Throttle: s.throttle, BackoffEvents: s.backoff, Jitter: s.jitter,
		Pace: d.limiter(s.wholePace()), GatedTimers: s.gated, Interrupts: s.interrupts, RetryPolicy: policy(s.replaceRetry), Slow: s.slow,
	}
	if s.delays != nil {
		cfg.Limiter = &listLimiter{delays: s.delays, failures: map[string]int{}}
	}
	if s.replace != "" {
		cfg.Policy = func(key string) queue.Policy { return policy(s.replaces(key)) }
	}
	if s.group {
		cfg.Group = s.groupOf
	}
	if s.limited() {
		cfg.GroupLimits = d.groupLimits
	}
	adjust(d, &cfg)
	d.q = queue.New(cfg)
	return d
}

func (d *driver) groupLimits(group string) queue.Limits {
	l := d.limits(group)
	if d.refreshing {
		return queue.Limits{Running: l.Running, Pace: d.limiter(l.Pace)}
	}
	d.asked[group]++
	if d.fresh && !l.Pace.Shared && !d.changed[l.Pace.Name] {
		delete(d.limiters, l.Pace.Name)
	}
	return queue.Limits{Running: l.Running, Pace: d.limiter(l.Pace)}
}

func (d *driver) limiter(p model.Pace) *rate.Limiter {
	if p.Name != "" && d.limiters[p.Name] == nil {
		d.limiters[p.Name] = rate.NewLimiter(rate.Every(p.Every), p.Burst)
	}
	return d.limiters[p.Name]
}

func (d *driver) setPace(p model.Pace, every time.Duration) {
	if l := d.limiter(p); l != nil {
		d.changed[p.Name] = true
		l.SetLimitAt(epoch.Add(elapsed(d.clock.Now())), rate.Every(every))
	}
}

func (d *driver) trigger(o op) queue.Trigger[string] {
	d.mu.Lock()
	t, ok := d.triggers[o.trigger]
	if d.mu.Unlock(); !ok {
		t = d.q.Trigger(o.trigger)
		d.mu.Lock()
		d.triggers[o.trigger] = t
		d.mu.Unlock()
	}
	return t.WithPriority(o.priority)
}

func (d *driver) set(r queue.Reason) model.Set {
	if r == (queue.Reason{}) {
		return 0
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	s, ok := d.sets[r]
	if !ok {
		s = d.names.Set(r.Names()...)
		d.sets[r] = s
	}
	return s
}

// An answer is what a call returns: a hand-out, or else text, which is "" if there is none.
type answer struct {
	work model.Work
	text string
}

func (a answer) format(n *model.Names) string {
	if a.work.Key != "" {
		return formatWork(n, a.work)
	}
	return a.text
}

func (d *driver) handOut(w queue.Work[string]) answer {
	return answer{work: model.Work{Key: w.Key, Reason: d.set(w.Reason), Priority: w.Priority, Hot: w.Hot}}
}

// next answers "none" if Next blocks.
func (d *driver) next() answer {
	ctx, cancel := context.WithTimeout(context.Background(), time.Nanosecond)
	defer cancel()
	switch w, err := d.q.Next(ctx); {
	case err == nil:
		return d.handOut(w)
	case errors.Is(err, queue.ErrShutDown):
		return answer{text: "shutdown"}
	default:
		return answer{text: "none"}
	}
}

// origin returns the time that stands for the queue's time 0.
func (d *driver) origin() time.Time {
	now := d.clock.Now()
	if t := elapsed(now); t == model.Never-1 || t == -model.Never {
		return now.Add(-t) // the clock has left the queue's range
	}
	return epoch
}

func (d *driver) explain(key string) model.Status { return d.status(d.q.Explain(key)) }

func (d *driver) status(s queue.Status) model.Status {
	m := model.Status{Summary: model.Summary{
		State: s.State, Pending: d.set(s.Pending), Gate: s.Gate, Failures: s.Failures, Hot: s.Hot, Group: s.Group, Blocked: s.Blocked,
		Slow: s.Slow, Suspect: s.Suspect,
	}}
	if s.NotBefore.IsZero() && s.Timers == nil {
		return m
	}
	origin := d.origin()
	if !s.NotBefore.IsZero() {
		m.NotBefore = s.NotBefore.Sub(origin)
	}
	m.Timers = make([]model.Timer, len(s.Timers))
	for i, t := range s.Timers {
		m.Timers[i] = model.Timer{Trigger: d.names.Set(t.Trigger), When: t.When.Sub(origin), Period: t.Period}
	}
	return m
}

// groups returns what Groups yields, sorted by name.
func (d *driver) groups() (all []model.GroupStatus) {
	for name, s := range d.q.Groups() {
		g := model.GroupStatus{Name: name, Ready: s.Ready, Running: s.Running, Limit: s.Limit, Blocked: s.Blocked, Slow: s.Slow, Suspect: s.Suspect}
		if !s.PausedUntil.IsZero() {
			g.PausedUntil = s.PausedUntil.Sub(d.origin())
		}
		all = append(all, g)
	}
	slices.SortFunc(all, func(a, b model.GroupStatus) int { return strings.Compare(a.Name, b.Name) })
	return all
}

// do makes a call, but none of those that the twin makes in the background.
func (d *driver) do(o op) answer {
	switch o.verb {
	case "next":
		return d.next()
	case "trynext":
		if w, ok := d.q.TryNext(); ok {
			return d.handOut(w)
		}
		return answer{text: "none"}
	case "event":
		d.trigger(o).Add(o.key)
	case "after":
		d.trigger(o).After(o.key, o.d, policy(o.replace))
	case "at":
		d.trigger(o).At(o.key, epoch.Add(o.d), policy(o.replace))
	case "every":
		d.trigger(o).Every(o.key, o.d)
	case "add":
		d.q.Add(o.key)
	case "addafter":
		d.q.AddAfter(o.key, o.d)
	case "addratelimited":
		d.q.AddRateLimited(o.key)
	case "forget":
		d.q.Forget(o.key)
	case "done":
		return d.done(o.key)
	case "finish":
		d.finish(o)
	case "hold":
		d.q.Hold(o.key, o.d)
	case "remove":
		d.q.Remove(o.key)
	case "pause":
		d.q.Pause()
	case "resume":
		d.q.Resume()
	case "pausegroup":
		d.q.PauseGroup(o.group, o.d)
	case "pauseatleast":
		d.q.PauseGroupAtLeast(o.group, o.d)
	case "retryafter":
		d.q.Finish(o.key, retryAfter(o.d))
	case "setcap":
		if d.limited() {
			d.newCaps[o.group], d.refreshing = o.count, true
		}
		d.q.RefreshLimits(o.group)
		d.refreshing = false
	case "shutdown":
		d.q.ShutDown()
	case "step":
		d.clock.step(o.d)
	case "move":
		d.moved[o.key] = o.group
	case "setpace":
		d.setPace(d.limits(o.group).Pace, o.d)
	default:
		return answer{text: d.ask(o)}
	}
	return answer{}
}

// done answers "panic" if Done complains of a Finish.
func (d *driver) done(key string) (a answer) {
	defer func() {
		r := recover()
		if text, _ := r.(string); strings.Contains(text, "after Finish") {
			a.text = "panic"
		} else if r != nil {
			panic(r)
		}
	}()
	d.q.Done(key)
	return a
}

func (d *driver) finish(o op) {
	switch {
	case o.ranked:
		d.q.FinishWithPriority(o.key, errFailed, o.priority)
	case o.failed:
		d.q.Finish(o.key, errFailed)
	default:
		d.q.Finish(o.key, nil)
	}
}

func (d *driver) ask(o op) string {
	switch o.verb {
	case "cancel":
		return strconv.FormatBool(d.trigger(o).Cancel(o.key))
	case "numrequeues":
		return strconv.Itoa(d.q.NumRequeues(o.key))
	case "len":
		return strconv.Itoa(d.q.Len())
	case "shuttingdown":
		return strconv.FormatBool(d.q.ShuttingDown())
	case "explain":
		return formatStatus(&d.names, d.explain(o.key))
	case "all":
		var entries []string
		for key, s := range d.q.All() {
			entries = append(entries, key+" "+formatStatus(&d.names, d.status(s)))
		}
		slices.Sort(entries)
		return formatAll(entries)
	case "stats":
		return formatStats(d.q.Stats())
	case "groups":
		return formatGroups(d.groups())
	}
	return ""
}
