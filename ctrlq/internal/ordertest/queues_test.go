package ordertest

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"github.com/wakeq/wakeq/internal/hook"
	"github.com/wakeq/wakeq/queue"
)

// A contender is one of the two queues, as a story drives it.
type contender interface {
	request(request)
	next() (h handOut, ok bool)
	end(key int, r result)
	stop()
}

func newLimiter() workqueue.TypedRateLimiter[int] {
	return workqueue.NewTypedItemExponentialFailureRateLimiter[int](time.Second, 5*time.Minute)
}

type stock struct {
	q priorityqueue.PriorityQueue[int]
}

func newStock() contender {
	return stock{priorityqueue.New("", func(o *priorityqueue.Opts[int]) { o.RateLimiter = newLimiter() })}
}

func (s stock) request(r request) {
	s.q.AddWithOpts(priorityqueue.AddOpts{After: r.delay, RateLimited: r.kind == rateLimited, Priority: &r.priority}, r.key)
}

func (s stock) next() (handOut, bool) {
	key, priority, shutdown := s.q.GetWithPriority()
	return handOut{key: key, priority: priority}, !shutdown
}

func (s stock) end(key int, r result) {
	if r.ending == succeeds || r.ending == requeues {
		s.q.Forget(key)
	}
	if r.ending == requeues || r.ending == fails {
		s.q.AddWithOpts(priorityqueue.AddOpts{After: r.delay, RateLimited: r.ending == fails, Priority: &r.priority}, key)
	}
	s.q.Done(key)
}

func (s stock) stop() { s.q.ShutDown() }

// ours is a wakeq queue that is set up as the kit's is.
type ours struct {
	q       *queue.Queue[int]
	hook    hook.Queue[int]
	limiter workqueue.TypedRateLimiter[int]

	// With forgetful, each run takes back the deadlines that stock has lost at its hand-out. Until
	// it ends they are armed, and may fire.
	forgetful bool

	mu      sync.Mutex
	asked   map[int]map[string]bool // by key, the triggers that have had a request since its last hand-out
	running map[int]bool
}

func newOurs(forgetful bool) contender {
	limiter := newLimiter()
	q := queue.New(queue.Config[int]{Limiter: limiter, RetryPolicy: queue.Replace, GatedTimers: []string{"poll", "requeue"}})
	h := hook.Of(q)
	h.Classify(h.Set("requeue"), h.Set("edit", "delete"))
	h.OrderAsStock()
	q.Measure(func(queue.Sample[int]) {}) // as a controller's series do, so deadlines fire while every worker is busy
	return &ours{q: q, hook: h, limiter: limiter, forgetful: forgetful, asked: map[int]map[string]bool{}, running: map[int]bool{}}
}

// ask returns the trigger for a request, and whether that is its first since the key's last hand-out.
func (o *ours) ask(key int, name string, priority int) (t queue.Trigger[int], first bool) {
	if o.asked[key] == nil {
		o.asked[key] = map[string]bool{}
	}
	first = !o.asked[key][name]
	o.asked[key][name] = true
	return o.q.Trigger(name).WithPriority(priority), first
}

func replaceIf(replace bool) queue.Policy {
	if replace {
		return queue.Replace
	}
	return queue.Earliest
}

func (o *ours) request(r request) {
	o.mu.Lock()
	defer o.mu.Unlock()
	t, first := o.ask(r.key, triggerNames[r.kind], r.priority)
	switch r.kind {
	case added:
		t.Add(r.key)
	case edited:
		t.After(r.key, 0, queue.Earliest)
	case deleted:
		o.hook.Reset(r.key, o.hook.Set("requeue"), o.hook.Set("delete"), true)
	case delayed:
		t.After(r.key, r.delay, replaceIf(first && o.forgetful))
	case rateLimited:
		t.After(r.key, o.limiter.When(r.key), replaceIf(first && o.running[r.key]))
	}
}

func (o *ours) next() (handOut, bool) {
	w, err := o.q.Next(context.Background())
	o.mu.Lock()
	defer o.mu.Unlock()
	h := handOut{key: w.Key, priority: w.Priority, extra: true}
	for name := range o.asked[w.Key] {
		h.extra = h.extra && !w.Reason.Has(name)
	}
	delete(o.asked, w.Key)
	o.running[w.Key] = true
	return h, err == nil
}

var errRun = errors.New("the run has failed")

func (o *ours) end(key int, r result) {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.running, key)
	for _, name := range []string{"after", "requeue", "retry"} {
		if o.forgetful && !o.asked[key][name] {
			o.q.Trigger(name).Cancel(key)
		}
	}
	switch r.ending {
	case requeues:
		t, _ := o.ask(key, "requeue", r.priority)
		t.After(key, r.delay, queue.Replace)
		fallthrough
	case succeeds:
		o.limiter.Forget(key)
		o.hook.GiveUp(key, nil)
	case fails:
		if t, first := o.ask(key, "retry", r.priority); !first {
			t.After(key, o.limiter.When(key), queue.Earliest)
		}
		o.q.FinishWithPriority(key, errRun, r.priority)
	case givesUp:
		o.hook.GiveUp(key, errRun)
	case abandons:
		o.hook.Abandon(key, nil)
	}
}

func (o *ours) stop() {
	o.q.Pause()
	o.q.ShutDown()
}
