package ctrlq_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq"
	"github.com/wakeq/wakeq/queue"
)

type (
	adapter  = ctrlq.Adapter[reconcile.Request]
	requests = workqueue.TypedRateLimitingInterface[reconcile.Request]
)

func object(version string, generation int64) client.Object {
	return &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{ResourceVersion: version, Generation: generation}}
}

var events = map[string]func(context.Context, handler.EventHandler, requests){
	"list": func(ctx context.Context, h handler.EventHandler, q requests) {
		h.Create(ctx, event.CreateEvent{Object: object("1", 1), IsInInitialList: true}, q)
	},
	"create": func(ctx context.Context, h handler.EventHandler, q requests) {
		h.Create(ctx, event.CreateEvent{Object: object("1", 1)}, q)
	},
	"status": func(ctx context.Context, h handler.EventHandler, q requests) {
		h.Update(ctx, event.UpdateEvent{ObjectOld: object("1", 1), ObjectNew: object("2", 1)}, q)
	},
	"edit": func(ctx context.Context, h handler.EventHandler, q requests) {
		h.Update(ctx, event.UpdateEvent{ObjectOld: object("1", 1), ObjectNew: object("2", 2)}, q)
	},
	"resync": func(ctx context.Context, h handler.EventHandler, q requests) {
		h.Update(ctx, event.UpdateEvent{ObjectOld: object("1", 1), ObjectNew: object("1", 1)}, q)
	},
	"delete": func(ctx context.Context, h handler.EventHandler, q requests) {
		h.Delete(ctx, event.DeleteEvent{Object: object("1", 1)}, q)
	},
	"generic": func(ctx context.Context, h handler.EventHandler, q requests) {
		h.Generic(ctx, event.GenericEvent{Object: object("1", 1)}, q)
	},
}

// plain knows nothing of priorities.
type plain struct {
	handler.EnqueueRequestForObject
}

func (*plain) Create(_ context.Context, _ event.CreateEvent, q requests) { q.Add(reconcile.Request{}) }
func (*plain) Update(_ context.Context, _ event.UpdateEvent, q requests) { q.Add(reconcile.Request{}) }

func TestWatchesNameTheirEventsAndUrgentOnesPassTheGate(t *testing.T) {
	self, changed := &handler.EnqueueRequestForObject{}, predicate.GenerationChangedPredicate{}
	delayed := handler.Funcs{
		CreateFunc: func(_ context.Context, _ event.CreateEvent, q requests) { q.AddAfter(reconcile.Request{}, time.Second) },
		UpdateFunc: func(_ context.Context, _ event.UpdateEvent, q requests) { q.AddRateLimited(reconcile.Request{}) },
	}
	both := map[string]string{"list": "1m0s app -100", "status": "1m0s app 0", "edit": "0s spec 0", "delete": "0s spec 0"}
	for name, c := range map[string]struct {
		handler func(*adapter) handler.EventHandler
		want    map[string]string // by event: when it ran, why, and at what priority
	}{
		"named": {
			func(a *adapter) handler.EventHandler { return ctrlq.Named(a, "app", self) },
			map[string]string{"list": "1m0s app -100", "edit": "1m0s app 0", "delete": "1m0s app 0", "generic": "1m0s app 0"},
		},
		"urgent": {
			func(a *adapter) handler.EventHandler { return ctrlq.Urgent(a, "spec", changed, self) },
			map[string]string{"list": "1m0s add -100", "create": "0s spec 0", "status": "1m0s add 0", "edit": "0s spec 0"},
		},
		"urgent inside named": {
			func(a *adapter) handler.EventHandler {
				return ctrlq.Named(a, "app", ctrlq.Urgent(a, "spec", changed, self))
			}, both,
		},
		"named inside urgent": {
			func(a *adapter) handler.EventHandler {
				return ctrlq.Urgent(a, "spec", changed, ctrlq.Named(a, "app", self))
			}, both,
		},
		"urgent around a handler that knows no priorities": {
			func(a *adapter) handler.EventHandler { return ctrlq.Urgent(a, "spec", predicate.Funcs{}, &plain{}) },
			map[string]string{"list": "1m0s add 0", "resync": "1m0s add 0", "create": "0s spec 0", "status": "0s spec 0"},
		},
		"named inside Funcs inside urgent": {
			func(a *adapter) handler.EventHandler {
				return ctrlq.Urgent(a, "spec", changed, handler.WithLowPriorityWhenUnchanged(ctrlq.Named(a, "app", self)))
			}, both,
		},
		"urgent inside Funcs inside named": {
			func(a *adapter) handler.EventHandler {
				return ctrlq.Named(a, "app", handler.WithLowPriorityWhenUnchanged(ctrlq.Urgent(a, "spec", changed, self)))
			}, both,
		},
		"around Funcs": {
			func(a *adapter) handler.EventHandler { return ctrlq.Named(a, "app", delayed) },
			map[string]string{"list": "1s app -100", "create": "1s app 0", "edit": "5ms retry 0"},
		},
		"inside Funcs": {
			func(a *adapter) handler.EventHandler {
				return handler.WithLowPriorityWhenUnchanged(ctrlq.Named(a, "app", &plain{}))
			},
			map[string]string{"list": "1m0s app -100", "create": "1m0s app 0"},
		},
	} {
		for kind, want := range c.want {
			synctest.Test(t, func(t *testing.T) {
				wq := ctrlq.New(queue.Config[reconcile.Request]{Debounce: queue.Debounce{Quiet: time.Minute}})
				h, q, start := c.handler(wq), prioritized(wq.NewQueue("", nil)), time.Now()
				defer q.ShutDown()
				events[kind](t.Context(), h, q)
				key, priority, _ := q.GetWithPriority()
				if got := fmt.Sprint(time.Since(start), " ", reasonOf(t, wq, key), " ", priority); got != want {
					t.Errorf("%s, %s: the run was %q, want %q", name, kind, got, want)
				}
			})
		}
	}
}

func reasonOf(t *testing.T, wq *adapter, key reconcile.Request) (reason queue.Reason) {
	_, err := wq.Reconciler(reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
		reason = ctrlq.WorkFrom[reconcile.Request](ctx).Reason
		return reconcile.Result{}, nil
	})).Reconcile(t.Context(), key)
	if err != nil {
		t.Fatal(err)
	}
	return reason
}

func TestAWatchOnAnotherQueueLosesNoEvent(t *testing.T) {
	unused, used := ctrlq.New(queue.Config[reconcile.Request]{}), ctrlq.New(queue.Config[reconcile.Request]{})
	defer used.NewQueue("", nil).ShutDown()
	for wq, other := range map[*adapter]requests{
		unused: priorityqueue.New[reconcile.Request](""),
		used:   ctrlq.NewQueue[reconcile.Request]("", nil),
	} {
		events["edit"](t.Context(), ctrlq.Named(wq, "app", &handler.EnqueueRequestForObject{}), other)
		if n := other.Len(); n != 1 {
			t.Errorf("the controller's queue has %d keys, want 1", n)
		}
		other.ShutDown()
	}
}

// A hidden is a queue inside a wrapper that is no PriorityQueue.
type hidden[K comparable] struct {
	workqueue.TypedRateLimitingInterface[K]
}

func TestAHandlerThatTwoControllersShareGivesEachItsOwnEvents(t *testing.T) {
	for name, newQueue := range map[string]func() requests{
		"stock":         func() requests { return priorityqueue.New[reconcile.Request]("") },
		"wrapped stock": func() requests { return hidden[reconcile.Request]{priorityqueue.New[reconcile.Request]("")} },
		"wrapped ctrlq": func() requests { return &hidden[reconcile.Request]{ctrlq.NewQueue[reconcile.Request]("", nil)} },
		"client-go": func() requests {
			return workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedItemBasedRateLimiter[reconcile.Request]())
		},
	} {
		wq, other := ctrlq.New(queue.Config[reconcile.Request]{}), newQueue()
		ours := wq.NewQueue("", nil)
		h := ctrlq.Named(wq, "app", &handler.EnqueueRequestForObject{})
		events["edit"](t.Context(), h, other)
		if ours.Len() != 0 || other.Len() != 1 {
			t.Errorf("%s has %d keys and the adapter %d, want 1 and 0", name, other.Len(), ours.Len())
		}
		events["edit"](t.Context(), h, &hidden[reconcile.Request]{hidden[reconcile.Request]{ours}})
		if got := wq.Queue().Explain(reconcile.Request{}).Pending.String(); got != "app" {
			t.Errorf("beside %s, the adapter's event says %q through two wrappers", name, got)
		}
		ours.ShutDown()
		other.ShutDown()
	}
}

// A qualified queue puts a cluster's name into each key.
type qualified struct{ requests }

func (q qualified) Add(key reconcile.Request) {
	key.Namespace = "east/" + key.Namespace
	q.requests.Add(key)
}

func TestNamedOutsideAHandlerThatRewritesKeysNamesTheNewKeys(t *testing.T) {
	wq := ctrlq.New(queue.Config[reconcile.Request]{})
	q := wq.NewQueue("", nil)
	defer q.ShutDown()
	rewriting := handler.Funcs{CreateFunc: func(ctx context.Context, e event.CreateEvent, q requests) {
		(&handler.EnqueueRequestForObject{}).Create(ctx, e, qualified{q})
	}}
	events["create"](t.Context(), ctrlq.Named(wq, "app", rewriting), q)
	if key, _ := q.Get(); key.Namespace != "east/" || reasonOf(t, wq, key).String() != "app" {
		t.Errorf("%q ran for %q", key, reasonOf(t, wq, key))
	}
}
