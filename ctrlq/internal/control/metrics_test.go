package control

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/util/workqueue"
)

// A value is any kind of series.
type value struct {
	mu sync.Mutex
	v  float64
}

func (v *value) Inc()              { v.Observe(1) }
func (v *value) Dec()              { v.Observe(-1) }
func (v *value) Observe(d float64) { v.mu.Lock(); v.v += d; v.mu.Unlock() }
func (v *value) Set(to float64)    { v.mu.Lock(); v.v = to; v.mu.Unlock() }
func (v *value) get() float64      { v.mu.Lock(); defer v.mu.Unlock(); return v.v }

func measure(q *Controller[int]) (depths map[string]*value, unfinished, longest *value) {
	depths, unfinished, longest = map[string]*value{}, &value{}, &value{}
	q.Start("", nil)
	q.hook.Report(&sink{
		depth: func(label string) workqueue.GaugeMetric { depths[label] = &value{}; return depths[label] },
		adds:  &value{}, retries: &value{}, latency: &value{}, duration: &value{},
		unfinished: unfinished, longest: longest,
	})
	return depths, unfinished, longest
}

func TestDepthHasBoundedLabelsAndEachReturnsToZero(t *testing.T) {
	q := New(Config[int]{})
	defer q.ShutDown()
	q.Native.Add(-1) // before there are metrics
	depths, _, _ := measure(q)
	for i := range 100 {
		q.Enqueue(Add{Priority: i}, i)
	}
	if len(depths) != 26 || depths["24"].get() != 1 || depths[otherPriorities].get() != 75 {
		t.Errorf("%d labels, and %v keys under the last; want 26 and 75", len(depths), depths[otherPriorities].get())
	}
	for range 101 {
		key, _ := q.Get()
		q.Done(key)
	}
	for label, depth := range depths {
		if depth.get() != 0 {
			t.Errorf("the depth of priority %s is %v in an empty queue", label, depth.get())
		}
	}
}

func TestStuckWorkersShowInTheGauges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := New(Config[int]{})
		defer q.ShutDown()
		depths, unfinished, longest := measure(q)
		q.Enqueue(Add{}, 1, 2)
		q.Enqueue(Add{After: 2 * time.Second}, 3)
		q.Get()
		time.Sleep(time.Second)
		q.Get()
		time.Sleep(2 * time.Second)
		synctest.Wait()
		if u, l, d := unfinished.get(), longest.get(), depths["0"].get(); u != 5 || l != 3 || d != 1 {
			t.Errorf("unfinished %vs, longest %vs, depth %v; want 5, 3, 1", u, l, d)
		}
	})
}
