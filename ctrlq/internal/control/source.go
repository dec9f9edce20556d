package control

import (
	"slices"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// A Change is one event of an informer. A creation has no Before, and a deletion no After.
type Change struct {
	Kind          string
	Before, After client.Object
	Listed        bool // it is of the initial list

	Own    bool // the object is its key's own, so the lifecycle hears of it
	Shared bool // but an object of another kind has that key too, so it drops nothing
}

// Object returns the object as it was last seen.
func (ch *Change) Object() client.Object {
	if ch.After == nil {
		return ch.Before
	}
	return ch.After
}

// Unchanged reports whether the event is of an initial list or a resync.
func (ch *Change) Unchanged() bool {
	return ch.Listed || ch.Before != nil && ch.After != nil &&
		ch.Before.GetResourceVersion() == ch.After.GetResourceVersion() && ch.Before.GetUID() == ch.After.GetUID()
}

// KeyOf returns the request for the object of a Change, and false if K is of another type.
func KeyOf[K comparable](ch *Change) (key K, ok bool) {
	req, ok := any(&key).(*reconcile.Request)
	if ok {
		req.NamespacedName = client.ObjectKeyFromObject(ch.Object())
	}
	return key, ok
}

// A Source is the queue as one watch sees it. Its adds have a name, which is so put on last, after
// any wrapper has rewritten the key.
type Source[K comparable] struct {
	*Controller[K]
	events, timers trigger[K]

	turn       sync.Mutex // guards the two below, and is held for no other call
	deliveries []delivery // more than one only if a cache of several namespaces calls from an informer for each
	delivered  uint64
}

// A delivery is an event on its way through a watch's predicates and handler.
type delivery struct {
	Change
	number uint64
	heard  bool // by the lifecycle
}

// Source returns a Source whose adds have this name, or else "add" and "after" if it is empty
// or there is no room. With insist it panics if there is no room.
func (c *Controller[K]) Source(name string, insist bool) *Source[K] {
	s := &Source[K]{Controller: c, events: c.offer(name, insist)}
	if s.timers = s.events; s.events.set == c.names.add.set {
		s.timers = c.names.after
	}
	return s
}

// Deliver calls handle, whose adds are for ch. The lifecycle hears of an object that is its key's own
// when that key is added, or else afterwards.
func (s *Source[K]) Deliver(ch *Change, handle func()) {
	s.turn.Lock()
	s.delivered++
	number := s.delivered
	s.deliveries = append(s.deliveries, delivery{Change: *ch, number: number})
	s.turn.Unlock()
	defer func() {
		s.turn.Lock()
		i := slices.IndexFunc(s.deliveries, func(d delivery) bool { return d.number == number })
		heard := s.deliveries[i].heard
		s.deliveries = slices.Delete(s.deliveries, i, i+1)
		s.turn.Unlock()
		if key, _ := KeyOf[K](ch); ch.Own && !heard {
			s.Hear(key, ch, false, 0)
		}
	}()
	handle()
}

// current returns the event that an add of key is for, whose Object is nil if that is not known. It is Own
// only for the first plain add of its own key.
func (s *Source[K]) current(key K, plain bool) (ch Change) {
	s.turn.Lock()
	defer s.turn.Unlock()
	for i := range s.deliveries {
		if d := &s.deliveries[i]; d.Own && plain && !d.heard {
			if own, _ := KeyOf[K](&d.Change); own == key {
				d.heard = true
				return d.Change
			}
		}
	}
	if len(s.deliveries) == 1 {
		ch = s.deliveries[0].Change
		ch.Own = false
	}
	return ch
}

// Add implements the queue.
func (s *Source[K]) Add(key K) { s.AddWithOpts(priorityqueue.AddOpts{}, key) }

// AddAfter implements the queue.
func (s *Source[K]) AddAfter(key K, d time.Duration) { s.AddWithOpts(s.delayed(d), key) }

// AddRateLimited implements the queue.
func (s *Source[K]) AddRateLimited(key K) {
	s.AddWithOpts(priorityqueue.AddOpts{RateLimited: true}, key)
}

// Forget clears key's failure count, and says nothing of its run.
func (s *Source[K]) Forget(key K) { s.limiter.Forget(key) }

// delayed returns the options for an AddAfter. client-go counts one with no delay as a retry, which
// it does not for AddWithOpts, so that is marked by a delay below 0.
func (c *Controller[K]) delayed(d time.Duration) priorityqueue.AddOpts {
	if d <= 0 && c.cfg.FIFO {
		d = pastDue
	}
	return priorityqueue.AddOpts{After: d}
}

const pastDue time.Duration = -1 << 63

func priorityOf(o priorityqueue.AddOpts) int {
	if o.Priority == nil {
		return 0
	}
	return *o.Priority
}

// AddWithOpts implements the queue.
func (s *Source[K]) AddWithOpts(o priorityqueue.AddOpts, keys ...K) {
	plain := o.After <= 0 && o.After != pastDue && !o.RateLimited
	for _, key := range keys {
		if s.ShuttingDown() || key != key { //nolint:gocritic,staticcheck // a limiter could never forget NaN
			continue
		}
		switch ch := s.current(key, plain); {
		case !plain:
			s.addLater(key, &ch, o)
		case ch.Own:
			s.Hear(key, &ch, true, priorityOf(o))
		case ch.Object() == nil:
			s.hook.NoteCaller(key, s.events.name)
			s.engine.Event(key, &s.events, priorityOf(o), false)
		default:
			s.add(key, &arrival[K]{Change: ch, trigger: &s.events, priority: priorityOf(o)})
		}
	}
}

// The lock keeps a cause with its add.
func (s *Source[K]) add(key K, a *arrival[K]) {
	s.mu.Lock()
	defer s.unlock()
	r := s.need(key)
	defer s.tidy(r)
	s.receive(r, a)
}

func (s *Source[K]) addLater(key K, ch *Change, o priorityqueue.AddOpts) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.need(key)
	defer s.tidy(r)
	if t := s.engine.Delay(r, s, o); ch.Object() != nil {
		s.note(r, causeOf(ch), t.set, false, t != &s.events)
	}
}
