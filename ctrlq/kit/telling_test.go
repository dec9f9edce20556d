package kit_test

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/wakeq/wakeq/ctrlq/kit"
	"github.com/wakeq/wakeq/queue"
)

// Or each panic of a reconciler prints its stack, and an informer's error sleeps until the real clock's time.
func init() { utilruntime.PanicHandlers, utilruntime.ErrorHandlers = nil, nil }

// A route is a way to set a controller up.
type route struct {
	name       string
	newManager func(manager.Options) (manager.Manager, error)
	kitBuilder bool
	stock      bool                      // the reconciler knows nothing of the kit
	tune       func(*controller.Options) // or nil
	look       func()                    // is called as each run starts, and at the times in lookAt; or nil
	lookAt     []time.Duration
}

func stockManager(o manager.Options) (manager.Manager, error) { return manager.New(nowhere, o) }

func kitManager(with ...kit.Option) func(manager.Options) (manager.Manager, error) {
	return func(o manager.Options) (manager.Manager, error) { return kit.NewManager(nowhere, o, with...) }
}

// An entry is one thing that a handler or the reconciler has done.
type entry struct {
	at   time.Duration
	key  int
	what string
	name string        // of a deadline
	d    time.Duration // its delay, or that of a retry
	ok   bool          // For's predicate has let the event through
}

// A telling is a tale being played on one route, and the trace that this leaves.
type telling struct {
	tale
	route
	world
	epoch time.Time
	cache client.Reader

	mu     sync.Mutex
	trace  []entry
	keys   [taleKeys]conduct
	counts [taleKeys]int // the limiter's
}

// A conduct is what a key's runs do.
type conduct struct {
	takes, poll, once, deadline time.Duration
	failure                     string
}

func keyIn(name string) int {
	key, _ := strconv.Atoi(name)
	return key
}

func (p *telling) note(e entry) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if e.at = time.Since(p.epoch); e.at < taleLength {
		p.trace = append(p.trace, e)
	}
}

// tell plays t on a real manager, and returns the trace.
func tell(t *testing.T, tale tale, route route) (trace []entry) {
	synctest.Test(t, func(t *testing.T) {
		p := &telling{tale: tale, route: route, epoch: time.Now()}
		objects := [taleKeys]*appsv1.Deployment{}
		for key := range objects {
			objects[key] = app(strconv.Itoa(key))
			p.keys[key].takes = 7*time.Millisecond + time.Duration(key)
			if key < tale.listed {
				p.put(objects[key])
			}
		}
		options, prioritized := p.options(), !tale.fifo
		options.Controller.UsePriorityQueue = &prioritized
		mgr, err := route.newManager(options)
		if err == nil {
			err = p.setUp(mgr)
		}
		if err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), taleLength)
		defer cancel()
		for _, at := range route.lookAt {
			defer time.AfterFunc(at, route.look).Stop()
		}
		stopped := make(chan error)
		go func() { stopped <- mgr.Start(ctx) }()
		for _, s := range tale.steps {
			if s.at < taleLength {
				time.Sleep(s.at - time.Since(p.epoch))
				p.take(s, objects[s.key])
			}
		}
		if err := <-stopped; err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Minute) // for the stock queues' goroutines
		p.mu.Lock()
		defer p.mu.Unlock()
		trace = p.trace
	})
	return trace
}

func (p *telling) take(s step, o *appsv1.Deployment) {
	switch s.verb {
	case "create", "update":
		p.put(o)
	case "edit":
		p.put(o, edited)
	case "replace":
		p.put(o, replaced)
	case "resync":
		p.resync(o)
	case "delete":
		p.delete(o)
		o.UID = "after " + o.UID
	default:
		if !slices.Contains(handlers, s.verb) {
			p.change(s)
			return
		}
		message := secret(o.Name)
		message.Annotations = map[string]string{"verb": s.verb, "delay": s.d.String()}
		p.put(message)
	}
}

func (p *telling) change(s step) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch c := &p.keys[s.key]; s.verb {
	case "succeed":
		c.poll = 0
	case "poll":
		c.poll = s.d
	case "requeue-once":
		c.once = s.d
	case "deadline-once":
		c.deadline = s.d
	case "take":
		c.takes = s.span()
	case "recover":
		c.failure = ""
	default:
		c.failure = s.verb
	}
}

func (p *telling) setUp(mgr manager.Manager) error {
	p.cache = mgr.GetCache()
	options := controller.Options{MaxConcurrentReconciles: p.workers, RateLimiter: p}
	if p.tune != nil {
		p.tune(&options)
	}
	filter := builder.WithPredicates(p.filter())
	if p.kitBuilder {
		return kit.ControllerManagedBy(mgr).WithOptions(options).For(app(""), filter).
			Watches(app(""), p.echoing()).Watches(secret(""), p.obeying()).WatchesRawSource(lateSource{}).Complete(p)
	}
	return builder.ControllerManagedBy(mgr).WithOptions(options).For(app(""), filter).
		Watches(app(""), p.echoing()).Watches(secret(""), p.obeying()).WatchesRawSource(lateSource{}).Complete(p)
}

// A lateSource makes the workers start at taleStart, however the informers' polls for their sync fall.
type lateSource struct{}

var _ source.SyncingSource = lateSource{}

func (lateSource) Start(context.Context, requests) error { return nil }

func (lateSource) WaitForSync(context.Context) error {
	time.Sleep(time.Until(time.Now().Truncate(taleLength).Add(taleStart)))
	return nil
}

// lag takes a handler's time over an event. Those of the initial list come in no order, and take none.
func (p *telling) lag(handler int, inBulk bool) {
	if !inBulk {
		time.Sleep(p.lags[handler])
	}
}

func (p *telling) filter() predicate.Predicate {
	heard := func(o client.Object, verb, what string) bool {
		p.lag(0, what == "list")
		ok := !strings.Contains(p.refused, verb)
		p.note(entry{key: keyIn(o.GetName()), what: what, ok: ok})
		return ok
	}
	return predicate.Funcs{
		CreateFunc: func(e event.CreateEvent) bool {
			return heard(e.Object, "create", map[bool]string{true: "list", false: "create"}[e.IsInInitialList])
		},
		DeleteFunc: func(e event.DeleteEvent) bool { return heard(e.Object, "delete", "delete") },
		UpdateFunc: func(e event.UpdateEvent) bool {
			switch before, after := e.ObjectOld, e.ObjectNew; {
			case before.GetUID() != after.GetUID():
				return heard(after, "update", "replace")
			case before.GetResourceVersion() == after.GetResourceVersion():
				return heard(after, "update", "resync")
			case before.GetGeneration() != after.GetGeneration():
				return heard(after, "update", "edit")
			default:
				return heard(after, "update", "update")
			}
		},
	}
}

func request(name string) reconcile.Request {
	return reconcile.Request{NamespacedName: types.NamespacedName{Name: name}}
}

func (p *telling) echoing() handler.EventHandler {
	echo := func(o client.Object, verb string, q requests) {
		if strings.Contains(p.echo, verb) {
			p.lag(1, false)
			p.note(entry{key: keyIn(o.GetName()), what: "delayed", name: "Deployment", d: 10 * time.Minute})
			q.AddAfter(request(o.GetName()), 10*time.Minute)
		}
	}
	return handler.Funcs{
		CreateFunc: func(_ context.Context, e event.CreateEvent, q requests) {
			if !e.IsInInitialList {
				echo(e.Object, "create", q)
			}
		},
		DeleteFunc: func(_ context.Context, e event.DeleteEvent, q requests) { echo(e.Object, "delete", q) },
	}
}

// obeying returns a handler that makes the add which a Secret's annotations name.
func (p *telling) obeying() handler.EventHandler {
	obey := func(o client.Object, q requests) {
		p.lag(2, false)
		key, req := keyIn(o.GetName()), request(o.GetName())
		switch d, _ := time.ParseDuration(o.GetAnnotations()["delay"]); o.GetAnnotations()["verb"] {
		case "add":
			p.note(entry{key: key, what: "event", ok: true})
			q.Add(req)
		case "add-urgently":
			p.note(entry{key: key, what: "event", ok: true})
			high := 100
			q.(priorityqueue.PriorityQueue[reconcile.Request]).AddWithOpts(priorityqueue.AddOpts{Priority: &high}, req)
		case "add-after":
			p.note(entry{key: key, what: "delayed", name: "Secret", d: d})
			q.AddAfter(req, d)
		default:
			p.note(entry{key: key, what: "rate-limited"})
			q.AddRateLimited(req)
		}
	}
	return handler.Funcs{
		CreateFunc: func(_ context.Context, e event.CreateEvent, q requests) { obey(e.Object, q) },
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, q requests) {
			if e.ObjectOld.GetResourceVersion() != e.ObjectNew.GetResourceVersion() {
				obey(e.ObjectNew, q)
			}
		},
	}
}

func (p *telling) Reconcile(ctx context.Context, req reconcile.Request) (result reconcile.Result, err error) {
	key := keyIn(req.Name)
	if p.look != nil {
		p.look()
	}
	p.mu.Lock()
	c, earlier := p.keys[key], p.counts[key]
	p.keys[key].once, p.keys[key].deadline = 0, 0
	p.mu.Unlock()
	p.note(entry{key: key, what: "start", d: p.backoff.delay(earlier)})
	if p.cache.Get(ctx, req.NamespacedName, &appsv1.Deployment{}) != nil {
		c = conduct{takes: c.takes, failure: map[bool]string{true: "fail"}[p.goneIsDown]}
	}
	if c.deadline > 0 && !p.stock {
		p.note(entry{key: key, what: "asked", name: "expiry", d: c.deadline})
		kit.RunFrom(ctx).After("expiry", c.deadline, queue.Earliest)
	}
	select {
	case <-time.After(c.takes):
	case <-ctx.Done():
	}

	end := entry{key: key, what: "failed"}
	defer func() { p.note(end) }()
	switch c.failure {
	case "fail":
		return result, errDown
	case "fail-with-requeue-after":
		return reconcile.Result{RequeueAfter: time.Second}, errDown
	case "requeue":
		return reconcile.Result{Requeue: true}, nil //nolint:staticcheck // reconcilers still return it
	case "panic":
		panic(errDown)
	case "terminal":
		end.what = "gave up"
		return result, reconcile.TerminalError(errDown)
	}
	if result.RequeueAfter = c.once; c.once == 0 {
		result.RequeueAfter = c.poll
	}
	end.what, end.d = "succeeded", result.RequeueAfter
	if left := max(c.deadline-c.takes, 1); p.stock && c.deadline > 0 && (end.d == 0 || left < end.d) {
		result.RequeueAfter = left // which is the best that a stock reconciler can do for a second deadline
	}
	return result, nil
}

func (p *telling) When(req reconcile.Request) time.Duration {
	key := keyIn(req.Name)
	p.mu.Lock()
	d := p.backoff.delay(p.counts[key])
	p.counts[key]++
	p.mu.Unlock()
	p.note(entry{key: key, what: "counted", d: d})
	return d
}

func (p *telling) Forget(req reconcile.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.counts[keyIn(req.Name)] = 0
}

func (p *telling) NumRequeues(req reconcile.Request) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.counts[keyIn(req.Name)]
}
