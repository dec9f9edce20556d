package kit_test

import (
	"flag"
	"reflect"
	"testing"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq/kit"
	"github.com/wakeq/wakeq/queue"
)

var (
	tales     = flag.Uint64("tales", 40, "how many random hours each test of the promise plays")
	firstTale = flag.Uint64("tale", 0, "the seed of the first")
)

// oldest is whether this is controller-runtime v0.22, whose priority queue leaves its workers blocked at shutdown.
var oldest = !reflect.ValueOf(reconcile.Result{}).FieldByName("Priority").IsValid()

var (
	onStock  = route{name: "stock", newManager: stockManager, stock: true}
	onRoutes = []route{
		{name: "the kit's builder", newManager: stockManager, kitBuilder: true},
		{name: "NewManager", newManager: kitManager()},
	}
)

// comparable reports whether stock can play t, and will always make the same runs.
func (t tale) comparable() bool { return t.workers == taleKeys && (t.fifo || !oldest) }

// try returns a breach of the promise by a route, and how many of its retries were compared with stock's.
func try(t *testing.T, tale tale, r route) (b *breach, inStep int) {
	runs, b := judge(tale, true, tell(t, tale, r))
	if b != nil || !tale.comparable() {
		return b, 0
	}
	return compare(runs, tell(t, tale, onStock))
}

// forEachTale fails with the shortest form of the first tale that check has a complaint about.
func forEachTale(t *testing.T, check func(tale) *breach) {
	t.Helper()
	for seed := *firstTale; seed < *firstTale+*tales; seed++ {
		if first := check(newTale(seed)); first != nil {
			short := newTale(seed).shortened(func(less tale) bool {
				b := check(less)
				if b == nil || b.part != first.part {
					return false
				}
				first = b
				return true
			})
			t.Fatalf("-tale %d breaks %q: %v\n%v", seed, first.part, first, short)
		}
	}
}

func TestTheKitKeepsItsPromiseInRandomHours(t *testing.T) {
	for _, r := range onRoutes {
		t.Run(r.name, func(t *testing.T) {
			compared := 0
			forEachTale(t, func(tale tale) *breach {
				b, n := try(t, tale, r)
				compared += n
				return b
			})
			if t.Logf("%d runs of failing keys were in step with stock's", compared); compared == 0 {
				t.Error("nothing was compared")
			}
		})
	}
}

func TestOffIsTheStockQueueRunForRun(t *testing.T) {
	forEachTale(t, func(tale tale) *breach {
		if !tale.comparable() {
			return nil
		}
		want := runsIn(tell(t, tale, onStock))
		for _, withKit := range []bool{false, true} {
			got := runsIn(tell(t, tale, route{newManager: kitManager(kit.WithMode(kit.Off)), kitBuilder: withKit}))
			if !reflect.DeepEqual(got, want) {
				return broken("Off is stock", 0, "with the kit's builder %t, the runs are\n%v, and on stock\n%v", withKit, got, want)
			}
		}
		return nil
	})
}

// Each of these queues lacks one rule of the kit's, and the judges must see that.
func TestTheJudgesFindWhatOtherQueuesGetWrong(t *testing.T) {
	swapped := func(cfg queueConfig) route {
		return route{newManager: stockManager, stock: true, tune: func(o *controller.Options) {
			o.NewQueue = func(_ string, l workqueue.TypedRateLimiter[reconcile.Request]) requests {
				cfg.Limiter = l
				return queue.New(cfg)
			}
		}}
	}
	finds := func(part string, check func(tale) *breach) {
		t.Helper()
		for seed := range uint64(200) {
			if tale := newTale(seed); tale.comparable() {
				if b := check(tale); b != nil && b.part == part {
					return
				}
			}
		}
		t.Errorf("no breach of %q was found", part)
	}
	byLedger := func(r route) func(tale) *breach {
		return func(tale tale) *breach {
			_, b := judge(tale, false, tell(t, tale, r))
			return b
		}
	}
	// This one knows no causes, and so takes each run for an event's.
	byStock := func(r route) func(tale) *breach {
		return func(tale tale) *breach {
			runs := runsIn(tell(t, tale, r))
			for _, ofKey := range runs {
				for i := range ofKey {
					ofKey[i].causes = []string{"event"}
				}
			}
			b, _ := compare(runs, tell(t, tale, onStock))
			return b
		}
	}
	finds(noneLost, byLedger(onStock))
	finds(noneIdle, byLedger(swapped(queueConfig{})))
	finds(neverLater, byLedger(swapped(queueConfig{RetryPolicy: queue.Replace})))
	finds(neverLater, byStock(swapped(queueConfig{RetryPolicy: queue.Replace})))
}
