package wait

import (
	"context"
	"math/rand/v2"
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
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/wakeq/wakeq/ctrlq/internal/loop"
	"github.com/wakeq/wakeq/queue"
	"github.com/wakeq/wakeq/slots"
)

// A store is a Source of Secrets, whose cache changes before its handler hears.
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

func (i *informer) AddEventHandler(h toolscache.ResourceEventHandler) (toolscache.ResourceEventHandlerRegistration, error) {
	i.handler.Store(&h)
	return nil, nil
}

func secret(name, version string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name, ResourceVersion: version}}
}

func (s *store) put(name, version string) {
	s.versions.Store(name, version)
	if h := s.handler.Load(); h != nil {
		(*h).OnAdd(secret(name, version), false)
	}
}

func once(w *Waits[int], key int, fn func(*Run[int]) loop.Outcome) {
	r := new(Run[int])
	w.Begin(key, r)
	r.End(fn(r))
}

func heap() int64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

func TestManyWaitersTakeLinearTimeAndLeaveNoMemory(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes long without optimisation")
	}
	const keys = 100_000
	for _, objects := range []int{1, keys} {
		s, woken := new(store), 0
		w := New(Config[int]{Set: new(slots.Set), Source: s, Lifecycle: true, Wake: func(int, string, loop.Cause) { woken++ }})
		before := heap()
		for key := range keys {
			once(w, key, func(r *Run[int]) loop.Outcome {
				if err := r.WakeOn(t.Context(), secret(strconv.Itoa(key%objects), "")); err != nil {
					t.Fatal(err)
				}
				return loop.Succeeded
			})
		}
		t.Logf("on %d objects, a wait takes %d bytes", objects, (heap()-before)/keys)
		s.put("0", "1")
		for key := range keys {
			w.Hear(key, loop.Deleted, true)
			once(w, key, func(*Run[int]) loop.Outcome { return loop.Succeeded })
		}
		s.put("0", "2")
		if left := heap() - before; woken != keys/objects || s.reads.Load() != keys+2 || left > 2*keys {
			t.Errorf("on %d objects: %d were woken, after %d reads, and %d bytes are left", objects, woken, s.reads.Load(), left)
		}
		runtime.KeepAlive(w)
	}
}

func TestADeletionIsSeenThoughTheCacheNeverShowedWhatWasRead(t *testing.T) {
	s, woken := new(store), 0
	w := New(Config[int]{Set: new(slots.Set), Source: s, Wake: func(int, string, loop.Cause) { woken++ }})
	for range 3 {
		once(w, 0, func(r *Run[int]) loop.Outcome {
			_ = r.WakeOn(t.Context(), secret("a", "5"))
			return loop.Succeeded
		})
	}
	first := woken
	(*s.handler.Load()).OnDelete(secret("a", "6"))
	if first != 1 || woken != 2 {
		t.Errorf("it was woken %d times before the deletion, and %d in all", first, woken)
	}
}

func TestASlotThatIsTakenAfterTheDeletionLastsOnlyWhileRunsAsk(t *testing.T) {
	w := New(Config[int]{Set: new(slots.Set), Lifecycle: true, Wake: func(int, string, loop.Cause) {}})
	var kept *Run[int]
	acquire := func(r *Run[int]) loop.Outcome {
		_, _ = r.Acquire(slots.Slot{Name: "one"})
		kept = r
		return loop.Succeeded
	}
	idle := func(*Run[int]) loop.Outcome { return loop.Succeeded }
	once(w, 0, acquire)
	once(w, 0, idle)
	first, heldBefore := kept, w.Holders.Explain(0).Held
	w.Hear(0, loop.Deleted, true)
	once(w, 0, acquire)
	first.Release() // which is the old object's
	heldAfter := w.Holders.Explain(0).Held
	once(w, 0, idle)
	if !heldBefore || !heldAfter || w.Holders.Explain(0).Held || w.keys.Len() != 0 {
		t.Errorf("held before the deletion: %t; after it: %t; at last: %+v, with %d entries", heldBefore, heldAfter, w.Holders.Explain(0), w.keys.Len())
	}
}

// Each key must see the last version of its Secret and then get the one slot, or the test hangs.
func TestRealGoroutinesLoseNoWakeUpAndShareNoSlot(t *testing.T) {
	const keys, secrets, last = 200, 4, 300
	s, q := new(store), queue.New(queue.Config[int]{})
	w := New(Config[int]{Set: new(slots.Set), Source: s, Lifecycle: true, Wake: func(key int, _ string, _ loop.Cause) { q.Add(key) }})
	var finished [keys]atomic.Bool
	var left, holders atomic.Int32
	left.Store(keys)
	var wg sync.WaitGroup
	for n := range secrets {
		wg.Go(func() {
			rng := rand.New(rand.NewPCG(1, uint64(n)))
			for version := range last + 1 {
				s.put(strconv.Itoa(n), strconv.Itoa(version))
				key := rng.IntN(keys)
				w.Hear(key, loop.Deleted+loop.Event(rng.IntN(2)), true)
				q.Add(key)
				runtime.Gosched()
			}
		})
	}
	for key := range keys {
		q.Add(key)
	}
	q.Run(t.Context(), 8, func(ctx context.Context, work queue.Work[int]) (err error) {
		once(w, work.Key, func(r *Run[int]) loop.Outcome {
			o := secret(strconv.Itoa(work.Key%secrets), "")
			_ = s.GetCache().Get(ctx, client.ObjectKeyFromObject(o), o)
			if runtime.Gosched(); o.ResourceVersion != strconv.Itoa(last) {
				err = r.WakeOn(ctx, o)
			} else if held, _ := r.Acquire(slots.Slot{Name: "one"}); held {
				if holders.Add(1) > 1 {
					t.Error("the slot was given twice")
				}
				runtime.Gosched()
				holders.Add(-1)
				r.Release()
				if !finished[work.Key].Swap(true) && left.Add(-1) == 0 {
					q.ShutDown()
				}
			}
			return loop.Succeeded
		})
		return err
	})
	wg.Wait()
}
