package ctrlq_test

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/wakeq/wakeq/ctrlq"
)

// The two queues should agree as long as a key has one thing pending at a time, or
// several of a kind. They are compared on Len, NumRequeues, which keys come out, at
// which priority, in which order within a priority, and all seven series.
func TestRandomCallsAgreeWithTheStockQueue(t *testing.T) {
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			p := newPair(t, seed)
			defer p.both("shut down", pq.ShutDown)
			for range 500 {
				p.step()
			}
			p.takeAll()
			if p.handedOut < 30 {
				t.Errorf("seed %d handed out only %d keys", seed, p.handedOut)
			}
		})
	}
}

type pq = priorityqueue.PriorityQueue[int]

// A pair is both queues, and enough knowledge of each key to choose calls on which they agree.
type pair struct {
	t         *testing.T
	random    *rand.Rand
	queues    [2]pq // stock, ours
	names     [2]string
	keys      [8]facts
	script    []string
	handedOut int
}

type facts struct {
	due, running bool
	priority     int // while due
	timer        string
	when         time.Time
	displaced    bool // the two queues put it in different places in the line
}

func newPair(t *testing.T, seed uint64) *pair {
	p := &pair{t: t, random: rand.New(rand.NewPCG(seed, 0)), names: [2]string{unique("stock"), unique("wakeq")}}
	limiter := func() workqueue.TypedRateLimiter[int] {
		return workqueue.NewTypedItemExponentialFailureRateLimiter[int](100*time.Millisecond, time.Hour)
	}
	p.queues[0] = priorityqueue.New(p.names[0], func(o *priorityqueue.Opts[int]) { o.RateLimiter = limiter() })
	p.queues[1] = prioritized(ctrlq.NewQueue(p.names[1], limiter()))
	return p
}

func (p *pair) both(what string, fn func(pq)) {
	p.script = append(p.script, what)
	for _, q := range p.queues {
		fn(q)
	}
	synctest.Wait()
}

func (p *pair) agree(what string, stock, ours any) {
	if s, o := fmt.Sprint(stock), fmt.Sprint(ours); s != o {
		p.t.Fatalf("%s\n%s: stock %s, ours %s", strings.Join(p.script, "\n"), what, s, o)
	}
}

func (p *pair) delay() time.Duration { return 1 + time.Duration(p.random.Int64N(int64(time.Second))) }

func (p *pair) sleep(d time.Duration) {
	time.Sleep(d)
	p.both(fmt.Sprint("sleep ", d), func(pq) {})
	for i := range p.keys {
		if k := &p.keys[i]; k.timer != "" && !k.when.After(time.Now()) {
			k.timer, k.due, k.displaced = "", true, k.running || oldest
		}
	}
}

func (p *pair) step() {
	p.sleep(1 + p.delay()/1000) // so that no two deadlines are equal
	key := p.random.IntN(len(p.keys))
	k := &p.keys[key]
	priority := []int{-100, 0, 0, 5}[p.random.IntN(4)]
	free := !k.due && k.timer == ""
	add := func(timer string, o priorityqueue.AddOpts) {
		d := o.After
		if o.RateLimited {
			d = 100 * time.Millisecond << p.queues[0].NumRequeues(key)
		}
		if when := time.Now().Add(d); d > 0 && (k.timer == "" || when.Before(k.when)) {
			k.timer, k.when = timer, when
		}
		p.both(fmt.Sprintf("add %d after %v, rate limited %t, priority %d", key, o.After, o.RateLimited, priority),
			func(q pq) { q.AddWithOpts(o, key) })
	}
	forget := func() { p.both(fmt.Sprint("forget ", key), func(q pq) { q.Forget(key) }) }
	done := func() {
		p.both(fmt.Sprint("done ", key), func(q pq) { q.Done(key) })
		k.running = false
	}

	switch op := p.random.IntN(12); {
	case op < 2 && k.timer == "":
		k.displaced = k.displaced || k.running || oldest && k.due && priority > k.priority
		if !k.due || priority > k.priority {
			k.priority = priority
		}
		k.due = true
		add("", priorityqueue.AddOpts{After: -time.Duration(op), Priority: &priority})
	case op == 2 && (free || k.timer == "after"):
		add("after", priorityqueue.AddOpts{After: p.delay(), Priority: &priority})
	case op == 3 && free:
		priority = 0
		add("retry", priorityqueue.AddOpts{RateLimited: true})
	case op == 4:
		p.sleep(p.delay())
	case op == 5 && p.random.IntN(2) == 0:
		p.takeAll()
	case !k.running:
	case op == 6 || op == 7:
		forget()
		done()
	case op == 8:
		done()
	case op == 9 && free:
		forget()
		add("requeue", priorityqueue.AddOpts{After: p.delay(), Priority: &priority})
		done()
	case op > 9 && free:
		add("retry", priorityqueue.AddOpts{RateLimited: true, Priority: &priority})
		done()
	}
	p.agree("Len", p.queues[0].Len(), p.queues[1].Len())
	p.agree("NumRequeues", p.queues[0].NumRequeues(key), p.queues[1].NumRequeues(key))
}

func (p *pair) takeAll() {
	p.compareSeries()
	type handOut struct{ key, priority int }
	var got [2][]handOut
	for _, k := range p.keys {
		if k.due && !k.running {
			for i, q := range p.queues {
				key, priority, _ := q.GetWithPriority()
				got[i] = append(got[i], handOut{key, priority})
			}
		}
	}
	p.both("take all", func(pq) {})
	place := func(h handOut) int {
		if p.keys[h.key].displaced {
			return 1 + h.key
		}
		return 0
	}
	for _, g := range got {
		slices.SortStableFunc(g, func(a, b handOut) int { return cmp.Or(b.priority-a.priority, place(a)-place(b)) })
	}
	p.agree("hand-outs", got[0], got[1])
	for _, h := range got[0] {
		p.keys[h.key] = facts{running: true}
		p.handedOut++
	}
}

func (p *pair) compareSeries() {
	all := series(p.t)
	stock, ours := all[p.names[0]], all[p.names[1]]
	p.agree("series", slices.Sorted(maps.Keys(stock)), slices.Sorted(maps.Keys(ours)))
	if len(stock) < 6 {
		p.t.Fatalf("the stock queue has only the series %v", stock)
	}
	for name, v := range stock {
		if math.Abs(v-ours[name]) > 1e-6 {
			p.agree(name, v, ours[name])
		}
	}
}

// series returns the workqueue series in controller-runtime's registry, by controller.
func series(t *testing.T) map[string]map[string]float64 {
	families, err := metrics.Registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	all := map[string]map[string]float64{}
	for _, f := range families {
		for _, m := range f.GetMetric() {
			labels := map[string]string{}
			for _, l := range m.GetLabel() {
				labels[l.GetName()] = l.GetValue()
			}
			name := labels["name"]
			if !strings.HasPrefix(f.GetName(), "workqueue_") || labels["controller"] != name {
				continue
			}
			if all[name] == nil {
				all[name] = map[string]float64{}
			}
			id := f.GetName() + "/" + labels["priority"]
			all[name][id] = m.GetGauge().GetValue() + m.GetCounter().GetValue() + m.GetHistogram().GetSampleSum()
			if h := m.GetHistogram(); h != nil {
				all[name][id+"count"] = float64(h.GetSampleCount())
			}
		}
	}
	return all
}
