//go:build go1.25

package recipes

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	cachetesting "k8s.io/client-go/tools/cache/testing"
	"k8s.io/client-go/util/workqueue"

	"github.com/wakeq/wakeq/queue"
	"github.com/wakeq/wakeq/slots"
)

type anyQueue = workqueue.TypedRateLimitingInterface[string]

// onBothQueues runs body in a bubble on client-go's own queue, and on wakeq's.
func onBothQueues(t *testing.T, body func(t *testing.T, newQueue func() anyQueue)) {
	for name, newQueue := range map[string]func() anyQueue{
		"client-go": func() anyQueue {
			return workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[string]())
		},
		"wakeq": func() anyQueue { return queue.New(queue.Config[string]{}) },
	} {
		t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { body(t, newQueue) }) })
	}
}

// work starts client-go's usual workers. The function that it returns stops them.
func work(q anyQueue, workers int, syncKey func(string) error) (stop func()) {
	var wg sync.WaitGroup
	for range workers {
		wg.Go(func() {
			for key, shutdown := q.Get(); !shutdown; key, shutdown = q.Get() {
				if syncKey(key) != nil {
					q.AddRateLimited(key)
				} else {
					q.Forget(key)
				}
				q.Done(key)
			}
		})
	}
	return func() { q.ShutDown(); wg.Wait() }
}

// dependenciesOf returns the keys of the objects that obj waits for.
func dependenciesOf(obj any) ([]string, error) {
	if needs := obj.(*corev1.ConfigMap).Data["needs"]; needs != "" {
		return []string{needs}, nil
	}
	return nil, nil
}

func wakeDependents(q anyQueue, objects, dependencies cache.SharedIndexInformer) error {
	if err := objects.AddIndexers(cache.Indexers{"needs": dependenciesOf}); err != nil {
		return err
	}
	wake := func(dependency any) {
		name, _ := cache.DeletionHandlingMetaNamespaceKeyFunc(dependency)
		keys, _ := objects.GetIndexer().IndexKeys("needs", name)
		for _, key := range keys {
			q.Add(key)
		}
	}
	_, err := dependencies.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: wake, UpdateFunc: func(_, obj any) { wake(obj) }, DeleteFunc: wake,
	})
	return err
}

func TestAChainOfDependenciesTakesOnlyItsWork(t *testing.T) {
	onBothQueues(t, func(t *testing.T, newQueue func() anyQueue) {
		q, server := newQueue(), cachetesting.NewFakeControllerSource()
		defer server.Shutdown()
		informer := cache.NewSharedIndexInformer(server, &corev1.ConfigMap{}, 0, cache.Indexers{})
		if err := wakeDependents(q, informer, informer); err != nil {
			t.Fatal(err)
		}
		_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc: func(obj any) { q.Add(obj.(*corev1.ConfigMap).Name) },
		})
		if err != nil {
			t.Fatal(err)
		}
		for i := range 6 {
			o := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(i)}, Data: map[string]string{}}
			if i < 5 {
				o.Data["needs"] = fmt.Sprint(i + 1)
			}
			server.Add(o)
		}
		stopInformer := make(chan struct{})
		go informer.Run(stopInformer)
		defer func() { close(stopInformer); synctest.Wait() }()
		synctest.Wait()

		get := func(key string) *corev1.ConfigMap {
			obj, _, _ := informer.GetIndexer().GetByKey(key)
			return obj.(*corev1.ConfigMap)
		}
		start := time.Now()
		var mu sync.Mutex
		var ready []string
		runs := map[string]int{}
		stop := work(q, 4, func(key string) error {
			mu.Lock()
			runs[key]++
			mu.Unlock()
			o := get(key).DeepCopy()
			if needs := o.Data["needs"]; o.Data["ready"] != "" || needs != "" && get(needs).Data["ready"] == "" {
				return nil
			}
			time.Sleep(2 * time.Second)
			mu.Lock()
			ready = append(ready, fmt.Sprint(key, " at ", time.Since(start)))
			mu.Unlock()
			o.Data["ready"] = "yes"
			server.Modify(o)
			return nil
		})
		time.Sleep(time.Hour)
		stop()
		want(t, ready, "5 at 2s", "4 at 4s", "3 at 6s", "2 at 8s", "1 at 10s", "0 at 12s")
		for key, n := range runs {
			if n > 2 {
				t.Errorf("%s ran %d times", key, n)
			}
		}
	})
}

func TestAwaitInARunDeadlocksTheWorkers(t *testing.T) {
	recipe(t, func(t *testing.T, q *queue.Queue[string]) {
		keys := keysOf("chain", 6)
		addAll(q, keys)
		runs := serve(q, 4, time.Hour, func(ctx context.Context, w queue.Work[string]) error {
			if i := slices.Index(keys, w.Key); i < 5 {
				return q.Await(ctx, keys[i+1])
			}
			return nil
		})
		if len(runs) != 4 {
			t.Errorf("%d runs in an hour, want only the four that wait", len(runs))
		}
	})
}

// The phases of an operation.
const (
	gone = iota
	pending
	inFlight
	finished
)

// A cloud runs operations of five minutes, and tells the queue of the moment when one ends.
type cloud struct {
	mu     sync.Mutex
	q      anyQueue
	phases map[string]int
	runs   int
	starts []string
	begun  func(key string) // called with mu held
}

func (c *cloud) phase(key string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.runs++
	return c.phases[key]
}

// keys returns those in a phase, in order. It needs mu, or that nothing is running.
func (c *cloud) keys(phase int) (keys []string) {
	for key, p := range c.phases {
		if p == phase {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

func (c *cloud) set(key string, phase int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.phases[key] = phase
	c.q.Add(key)
}

func (c *cloud) start(key string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.phases[key], c.starts = inFlight, append(c.starts, key)
	c.begun(key)
	time.AfterFunc(5*time.Minute, func() { c.set(key, finished) })
	return nil
}

func limitUploads(q anyQueue, phase func(string) int, start func(string) error, alreadyInFlight []string) (func(string) error, error) {
	holders := slots.NewHolders(new(slots.Set), q.Add)
	uploads := slots.Slot{Name: "uploads", Limit: 2}
	for _, key := range alreadyInFlight { // before the workers start
		if err := holders.Restore(key, uploads); err != nil {
			return nil, err
		}
	}
	syncKey := func(key string) error {
		switch phase(key) {
		case pending:
			if held, err := holders.Acquire(key, uploads); !held {
				return err // nil: the key is added when its turn comes
			}
			return start(key)
		case finished, gone:
			holders.Release(key)
		}
		return nil
	}
	return syncKey, nil
}

func TestTwoOperationsAreInFlightThroughARestart(t *testing.T) {
	onBothQueues(t, func(t *testing.T, newQueue func() anyQueue) {
		keys, c := keysOf("backup", 60), &cloud{phases: map[string]int{}}
		c.begun = func(string) {
			if flying := c.keys(inFlight); len(flying) > 2 {
				t.Errorf("in flight: %v", flying)
			}
		}
		boot := func() (stop func()) {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.q = newQueue()
			syncKey, err := limitUploads(c.q, c.phase, c.start, c.keys(inFlight))
			if err != nil {
				t.Fatal(err)
			}
			for _, key := range slices.Concat(c.keys(pending), c.keys(inFlight)) {
				c.q.Add(key)
			}
			return work(c.q, 1, syncKey)
		}
		for _, key := range keys {
			c.phases[key] = pending
		}
		stop := boot()

		time.Sleep(12 * time.Minute)
		synctest.Wait()
		before := c.runs
		c.set(keys[6], gone) // the next in line
		synctest.Wait()
		if c.runs != before+1 {
			t.Errorf("the deletion caused %d runs at once", c.runs-before)
		}
		time.Sleep(time.Hour)
		stop()
		defer boot()()

		time.Sleep(78*time.Minute + time.Second) // 59 operations, two at a time, take 150 minutes
		synctest.Wait()
		if n := len(c.keys(finished)); n != 59 {
			t.Errorf("%d have finished", n)
		}
		want(t, c.starts, slices.Delete(keys, 6, 7)...)
		// Each key runs when it is listed, at its turn and at its end, and 31 are listed again.
		if c.runs > 3*60+31 {
			t.Errorf("%d runs", c.runs)
		}
	})
}

func oneAtATime(set *slots.Set, q anyQueue, parentsOf func(string) []string, next func(string) error) func(string) error {
	holders := slots.NewHolders(set, q.Add)
	return func(key string) error {
		var parents []slots.Slot
		for _, name := range parentsOf(key) {
			parents = append(parents, slots.Slot{Name: name})
		}
		if held, err := holders.Acquire(key, parents...); !held {
			return err
		}
		defer holders.Release(key)
		return next(key)
	}
}

func TestTwoControllersNeverWorkOnOneParent(t *testing.T) {
	onBothQueues(t, func(t *testing.T, newQueue func() anyQueue) {
		keys, random, parents := keysOf("child", 100), rand.New(rand.NewPCG(1, 1)), map[string][]string{}
		all := keysOf("parent", 10)
		for _, key := range keys {
			for _, i := range random.Perm(len(all))[:1+random.IntN(3)] {
				parents[key] = append(parents[key], all[i])
			}
		}
		wide := keys[10]
		parents[wide] = all

		var set slots.Set
		var mu sync.Mutex
		busy, runs, served := map[string]bool{}, 0, 0
		mark := func(key string, working bool) {
			mu.Lock()
			defer mu.Unlock()
			for _, parent := range parents[key] {
				if busy[parent] == working {
					t.Errorf("%s is not alone on %s", key, parent)
				}
				busy[parent] = working
			}
			if key == wide && served > 21 && working {
				t.Errorf("the wide request starts after %d others, of which at most 21 came first", served)
			}
			if !working {
				served++
			}
		}
		var queues []anyQueue
		for range 2 { // with equal keys, and more workers than can have a parent
			q := newQueue()
			queues = append(queues, q)
			parentsOf := func(key string) []string {
				mu.Lock()
				defer mu.Unlock()
				runs++
				return parents[key]
			}
			defer work(q, 11, oneAtATime(&set, q, parentsOf, func(key string) error {
				mark(key, true)
				time.Sleep(time.Second)
				mark(key, false)
				return nil
			}))()
		}
		for _, key := range keys {
			for _, q := range queues {
				q.Add(key)
				synctest.Wait()
			}
		}
		time.Sleep(time.Hour)
		synctest.Wait()
		if served != 200 || runs > 400 {
			t.Errorf("%d keys were served in %d runs, want 200 in at most 400", served, runs)
		}
	})
}
