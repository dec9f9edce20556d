package control

import (
	"context"
	"math/rand/v2"
	"net/http"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/meta/testrestmapper"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/internal/heaptest"
	"github.com/wakeq/wakeq/slots"
)

// A store is a Cluster of Secrets, whose cache changes before its handler hears.
type store struct {
	cache.Cache
	informer
	versions sync.Map // by name
	reads    atomic.Int64
}

type informer struct {
	cache.Informer
	handler atomic.Pointer[toolscache.ResourceEventHandler]
}

func (s *store) GetCache() cache.Cache     { return storeCache{s.Cache, s} }
func (*store) GetScheme() *kruntime.Scheme { return scheme.Scheme }
func (*store) GetConfig() *rest.Config     { return &rest.Config{Host: "127.0.0.1:0"} }
func (*store) GetHTTPClient() *http.Client { return http.DefaultClient }
func (*store) GetRESTMapper() meta.RESTMapper {
	return testrestmapper.TestOnlyStaticRESTMapper(scheme.Scheme)
}

type storeCache struct {
	cache.Cache
	s *store
}

func (c storeCache) GetInformer(context.Context, client.Object, ...cache.InformerGetOption) (cache.Informer, error) {
	return &c.s.informer, nil
}

func (c storeCache) Get(_ context.Context, key client.ObjectKey, o client.Object, _ ...client.GetOption) error {
	c.s.reads.Add(1)
	v, ok := c.s.versions.Load(key.Name)
	if !ok {
		return apierrors.NewNotFound(corev1.Resource("secrets"), key.Name)
	}
	o.SetResourceVersion(v.(string))
	return nil
}

func (*informer) IsStopped() bool { return false }
func (*informer) HasSynced() bool { return true }

func (*informer) RemoveEventHandler(toolscache.ResourceEventHandlerRegistration) error { return nil }

func (i *informer) AddEventHandler(h toolscache.ResourceEventHandler) (toolscache.ResourceEventHandlerRegistration, error) {
	i.handler.Store(&h)
	return nil, nil
}

func secret(name, version string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, ResourceVersion: version}}
}

func (s *store) put(name, version string) {
	s.versions.Store(name, version)
	if h := s.handler.Load(); h != nil {
		(*h).OnAdd(secret(name, version), false)
	}
}

// waiting returns a Controller with a lifecycle, whose objects are those of s.
func waiting(t *testing.T, s Cluster) *Controller[int] {
	c := New(Config[int]{Slots: new(slots.Set), Cluster: s})
	c.ExpectResults()
	c.ExpectLifecycle("")
	c.Start("", nil)
	t.Cleanup(c.ShutDown)
	return c
}

// serve makes the next run, and reports false after shutdown.
func serve(c *Controller[int], fn func(key int, r AnyRun)) bool {
	key, _, shutdown := c.GetWithPriority()
	if !shutdown {
		_, _ = c.Reconcile(context.Background(), key, reconcile.TypedFunc[int](func(ctx context.Context, key int) (reconcile.Result, error) {
			fn(key, RunFrom(ctx))
			return reconcile.Result{}, nil
		}))
		c.Done(key)
	}
	return !shutdown
}

// once runs key, which must be the only one that is due, if any is.
func once(c *Controller[int], key int, fn func(AnyRun)) {
	c.Add(key)
	serve(c, func(_ int, r AnyRun) { fn(r) })
}

func idle(AnyRun) {}

var (
	deletion    = &Change{Before: secret("", ""), Own: true}
	replacement = &Change{Before: secret("", ""), After: &corev1.Secret{ObjectMeta: metav1.ObjectMeta{UID: "new"}}, Own: true}
)

func TestManyWaitersTakeLinearTimeAndLeaveNoMemory(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes long without optimisation")
	}
	const keys = 100_000
	for _, objects := range []int{1, keys} {
		s := new(store)
		c := waiting(t, s)
		for key := range keys { // so that the queue has the pages which it keeps when it is empty
			c.Add(key)
		}
		for range keys {
			serve(c, func(int, AnyRun) {})
		}
		before := heaptest.Live()
		for key := range keys {
			once(c, key, func(r AnyRun) {
				if err := r.WakeOn(t.Context(), secret(strconv.Itoa(key%objects), "")); err != nil {
					t.Fatal(err)
				}
			})
		}
		t.Logf("on %d objects, a wait takes %d bytes", objects, (heaptest.Live()-before)/keys)
		s.put("0", "1")
		woken := c.Len()
		for key := range keys {
			c.Hear(key, deletion, true, 0)
		}
		for range keys {
			serve(c, func(int, AnyRun) {})
		}
		s.put("0", "2")
		if left := heaptest.Live() - before; woken != keys/objects || c.Len() != 0 || s.reads.Load() != keys+2 || left > 2*keys {
			t.Errorf("on %d objects: %d were woken, after %d reads, and %d bytes are left", objects, woken, s.reads.Load(), left)
		}
	}
}

func TestADeletionIsSeenThoughTheCacheNeverShowedWhatWasRead(t *testing.T) {
	s, first := new(store), 0
	c := waiting(t, s)
	for range 3 {
		once(c, 0, func(r AnyRun) { _ = r.WakeOn(t.Context(), secret("a", "5")) })
		first += c.Len()
	}
	(*s.handler.Load()).OnDelete(secret("a", "6"))
	if first != 1 || c.Len() != 1 {
		t.Errorf("it was woken %d times before the deletion, and %d by it", first, c.Len())
	}
}

func TestASlotThatIsTakenAfterTheDeletionLastsOnlyWhileRunsAsk(t *testing.T) {
	c := waiting(t, nil)
	var kept AnyRun
	acquire := func(r AnyRun) {
		_, _ = r.Acquire(slots.Slot{Name: "one"})
		kept = r
	}
	once(c, 0, acquire)
	once(c, 0, idle)
	first, heldBefore := kept, c.Holders.Explain(0).Held
	c.Hear(0, deletion, true, 0)
	once(c, 0, acquire)
	first.Release() // which is the old object's
	heldAfter := c.Holders.Explain(0).Held
	once(c, 0, idle)
	if !heldBefore || !heldAfter || c.Holders.Explain(0).Held || c.byKey.Len() != 0 {
		t.Errorf("held before the deletion: %t; after it: %t; at last: %+v, with %d records", heldBefore, heldAfter, c.Holders.Explain(0), c.byKey.Len())
	}
}

// Each key must see the last version of its Secret and then get the one slot, or the test hangs.
func TestRealGoroutinesLoseNoWakeUpAndShareNoSlot(t *testing.T) {
	const keys, secrets, last = 200, 4, 300
	s := new(store)
	c := waiting(t, s)
	var finished [keys]atomic.Bool
	var left, holders atomic.Int32
	left.Store(keys)
	var wg sync.WaitGroup
	for n := range secrets {
		wg.Go(func() {
			rng := rand.New(rand.NewPCG(1, uint64(n)))
			for version := range last + 1 {
				s.put(strconv.Itoa(n), strconv.Itoa(version))
				c.Hear(rng.IntN(keys), []*Change{deletion, replacement}[rng.IntN(2)], true, 0)
				runtime.Gosched()
			}
		})
	}
	for key := range keys {
		c.Add(key)
	}
	work := func(key int, r AnyRun) {
		o := secret(strconv.Itoa(key%secrets), "")
		_ = s.GetCache().Get(t.Context(), client.ObjectKeyFromObject(o), o)
		if runtime.Gosched(); o.ResourceVersion != strconv.Itoa(last) {
			_ = r.WakeOn(t.Context(), o)
		} else if held, _ := r.Acquire(slots.Slot{Name: "one"}); held {
			if holders.Add(1) > 1 {
				t.Error("the slot was given twice")
			}
			runtime.Gosched()
			holders.Add(-1)
			r.Release()
			if !finished[key].Swap(true) && left.Add(-1) == 0 {
				c.ShutDown()
			}
		}
	}
	for range 8 {
		wg.Go(func() {
			for serve(c, work) { //nolint:revive // the condition does the work
			}
		})
	}
	wg.Wait()
}
