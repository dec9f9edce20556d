package fuzz

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wakeq/wakeq/fuzz/internal/model"
	"github.com/wakeq/wakeq/queue"
)

var (
	epoch     = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	errFailed = errors.New("the run failed")
)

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
	q        *queue.Queue[string]
	clock    *stillClock
	draining atomic.Int32
}

// next returns "none" if Next blocks.
func (d *driver) next() (model.Work, string) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Nanosecond)
	defer cancel()
	switch w, err := d.q.Next(ctx); {
	case err == nil:
		work := model.Work{Key: w.Key, Reason: w.Reason.Names(), Priority: w.Priority, Hot: w.Hot}
		return work, formatWork(work)
	case errors.Is(err, queue.ErrShutDown):
		return model.Work{}, "shutdown"
	default:
		return model.Work{}, "none"
	}
}

func (d *driver) explain(key string) model.Status { return d.status(d.q.Explain(key)) }

func (d *driver) status(s queue.Status) model.Status {
	origin := epoch
	if now := d.clock.Now(); elapsed(now) == model.Never-1 || elapsed(now) == -model.Never {
		origin = now.Add(-elapsed(now)) // the clock has left the queue's range
	}
	m := model.Status{State: s.State, Pending: s.Pending.Names(), Gate: s.Gate, Failures: s.Failures, Hot: s.Hot}
	if !s.NotBefore.IsZero() {
		m.NotBefore = s.NotBefore.Sub(origin)
	}
	for _, t := range s.Timers {
		m.Timers = append(m.Timers, model.Timer{Trigger: t.Trigger, When: t.When.Sub(origin), Period: t.Period})
	}
	return m
}

func (d *driver) background(wait func()) {
	d.draining.Add(1)
	go func() {
		wait()
		d.draining.Add(-1)
	}()
}

// do makes the call and returns its answer, or "" if it has none.
func (d *driver) do(o op) string {
	q := d.q
	var t queue.Trigger[string]
	if o.trigger != "" {
		t = q.Trigger(o.trigger).WithPriority(o.priority)
	}
	switch o.verb {
	case "add":
		q.Add(o.key)
	case "addafter":
		q.AddAfter(o.key, o.d)
	case "addratelimited":
		q.AddRateLimited(o.key)
	case "forget":
		q.Forget(o.key)
	case "numrequeues":
		return strconv.Itoa(q.NumRequeues(o.key))
	case "done":
		q.Done(o.key)
	case "len":
		return strconv.Itoa(q.Len())
	case "shutdown":
		q.ShutDown()
	case "shutdownwithdrain":
		d.background(q.ShutDownWithDrain)
	case "shuttingdown":
		return strconv.FormatBool(q.ShuttingDown())
	case "event":
		t.Add(o.key)
	case "after":
		t.After(o.key, o.d, policy(o.replace))
	case "at":
		t.At(o.key, epoch.Add(o.d), policy(o.replace))
	case "every":
		t.Every(o.key, o.d)
	case "cancel":
		return strconv.FormatBool(t.Cancel(o.key))
	case "hold":
		q.Hold(o.key, o.d)
	case "remove":
		q.Remove(o.key)
	case "next":
		_, answer := d.next()
		return answer
	case "finish":
		switch {
		case o.ranked:
			q.FinishWithPriority(o.key, errFailed, o.priority)
		case o.failed:
			q.Finish(o.key, errFailed)
		default:
			q.Finish(o.key, nil)
		}
	case "drain":
		d.background(func() { _ = q.Drain(context.Background()) })
	case "explain":
		return formatStatus(d.explain(o.key))
	case "all":
		var entries []string
		for key, s := range q.All() {
			entries = append(entries, key+" "+formatStatus(d.status(s)))
		}
		slices.Sort(entries)
		return formatAll(entries)
	case "stats":
		return formatStats(q.Stats())
	case "step":
		d.clock.step(o.d)
	case "draining":
		return strconv.Itoa(int(d.draining.Load()))
	}
	return ""
}

// hints are what the model may take from the queue, where the rules leave a choice.
type hints struct {
	key      string        // that next hands out
	anyOrder bool          // any Ready key will do
	early    time.Duration // by how much the jitter brings a first tick forward
}

// onModel is driver.do for the model, whose clock reads now after a step and
// otherwise before the call.
func onModel(m *model.Model, o op, now time.Time, h hints) string {
	switch o.verb {
	case "add":
		m.Add(o.key, "add", 0)
	case "addafter":
		m.AddAfter(o.key, o.d)
	case "addratelimited":
		m.Retry(o.key, m.When(o.key))
	case "forget":
		m.Forget(o.key)
	case "numrequeues":
		return strconv.Itoa(m.Explain(o.key).Failures)
	case "done":
		m.Done(o.key)
	case "len":
		return strconv.Itoa(m.Stats().Ready)
	case "shutdown", "shutdownwithdrain", "drain":
		m.ShutDown()
	case "shuttingdown":
		return strconv.FormatBool(m.ShuttingDown())
	case "event":
		m.Add(o.key, o.trigger, o.priority)
	case "after":
		m.After(o.key, o.trigger, o.priority, o.d, o.replace)
	case "at":
		m.After(o.key, o.trigger, o.priority, epoch.Add(o.d).Sub(now), o.replace)
	case "every":
		m.Every(o.key, o.trigger, o.priority, o.d, o.d-h.early)
	case "cancel":
		return strconv.FormatBool(m.Cancel(o.key, o.trigger))
	case "hold":
		m.Hold(o.key, o.d)
	case "remove":
		m.Remove(o.key)
	case "next":
		if w, ok := m.Next(h.key, h.anyOrder); ok {
			return formatWork(w)
		}
		if m.ShuttingDown() && m.Stats().Ready == 0 {
			return "shutdown"
		}
		return "none"
	case "finish":
		switch {
		case o.ranked:
			m.Fail(o.key, &o.priority)
		case o.failed:
			m.Fail(o.key, nil)
		default:
			m.Succeed(o.key)
		}
	case "explain":
		return formatStatus(m.Explain(o.key))
	case "all":
		var entries []string
		for _, key := range m.Keys() {
			entries = append(entries, key+" "+formatStatus(m.Explain(key)))
		}
		slices.Sort(entries)
		return formatAll(entries)
	case "stats":
		return formatStats(m.Stats())
	case "step":
		m.SetClock(elapsed(now))
	}
	return ""
}
