package kit_test

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq/kit"
)

// A load is a story on a stage, which keeps the times of the changes whose waits count.
type load struct {
	*stage
	changes []run
}

// change updates the Deployment that has this namespace and name.
func (l *load) change(namespace, name string) {
	l.changes = append(l.changes, run{at: l.now(), name: name})
	l.update(in(namespace, app(name)))
}

// waits returns each change's, and a day for one that has had no run.
func (l *load) waits() (waits []time.Duration) {
	starts := map[string][]time.Duration{}
	for _, r := range l.runsOf("") {
		starts[r.name] = append(starts[r.name], r.at)
	}
	for _, c := range l.changes {
		wait := day
		if i, _ := slices.BinarySearch(starts[c.name], c.at); i < len(starts[c.name]) {
			wait = starts[c.name][i] - c.at
		}
		waits = append(waits, wait)
	}
	return waits
}

// byName is a reconciler whose runs take the time that their name begins with. One whose name has "poll" polls.
func byName(ctx context.Context, name string, _ int) (r reconcile.Result, _ error) {
	takes, _ := time.ParseDuration(strings.Split(name, "-")[0])
	if sleep(ctx, takes); strings.Contains(name, "poll") {
		r.RequeueAfter = 10 * time.Minute
	}
	return r, nil
}

func waitsUnder(t *testing.T, r route, n int, story func(*load)) (waits []time.Duration) {
	playUnder(t, r.newManager, func(s *stage) {
		l := &load{stage: s}
		story(l)
		waits = l.waits()
	}, workers(n))
	return waits
}

func under(with ...kit.Option) route { return route{newManager: kitManager(with...)} }

func TestUnderLoadAChangeWaitsNoLongerThanOnStock(t *testing.T) {
	if oldest {
		t.Skip("the order to follow is the newest priority queue's")
	}
	isolated := under(kit.WithIsolation(5 * time.Second))
	restart := func(l *load) {
		for i := range 500 {
			l.listed(app(fmt.Sprint("20s-", i)))
		}
		l.runEither(false, byName)
		l.until(11 * time.Second)
		for i := range 200 {
			l.change("", fmt.Sprint("20ms-", i))
		}
	}
	for _, c := range []struct {
		name    string
		route   route
		workers int
		story   func(*load)
		stock   time.Duration
	}{
		{"a quiet object changes behind a backlog", under(), 4, func(l *load) {
			l.runEither(false, byName)
			l.create(app("0s-poll"))
			for i := range 12 {
				l.create(app(fmt.Sprint("5m-", i)))
			}
			l.until(1)
			l.change("", "0s-poll")
		}, 5 * time.Minute},
		{"new objects come during a slow initial list", under(), 1, restart, 13 * time.Second},
		{"the same, where polls have a share", under(kit.WithPollsFrom(time.Minute)), 1, restart, 13 * time.Second},
		{"a key that was slow once is edited while another hangs", isolated, 2, func(l *load) {
			l.runEither(false, func(ctx context.Context, name string, n int) (reconcile.Result, error) {
				return byName(ctx, map[bool]string{true: "6s-poll", false: name}[name == "0s-poll" && n == 1], n)
			})
			l.create(app("0s-poll"))
			l.until(time.Minute)
			l.create(app("1000h"))
			l.until(2 * time.Minute)
			l.change("", "0s-poll")
		}, 0},
		{"an outage has made every key slow, and three others time out", isolated, 4, func(l *load) {
			l.runEither(false, func(ctx context.Context, name string, n int) (reconcile.Result, error) {
				if l.now() < 10*time.Minute || name[0] == '5' {
					_, _ = byName(ctx, map[bool]string{true: name, false: "5.5s"}[name[0] == '5'], n)
					return reconcile.Result{}, errDown
				}
				return byName(ctx, name, n)
			})
			for i := range 400 {
				l.create(app(fmt.Sprint("200ms-", i)))
			}
			l.until(10 * time.Minute)
			for i := range 3 {
				l.create(app(fmt.Sprint("5m-", i)))
			}
			for i := range 400 {
				l.changes = append(l.changes, run{at: l.now(), name: fmt.Sprint("200ms-", i)})
			}
		}, -1},
		{"instant objects share a namespace with a long run", isolated, 2, func(l *load) {
			l.runEither(false, byName)
			l.create(in("a", app("10m")))
			l.create(in("b", app("6s")))
			l.until(3 * time.Second)
			for i := range 20 {
				l.change("a", fmt.Sprint("0s-", i))
			}
		}, 3 * time.Second},
		{"every run is over the threshold", isolated, 2, func(l *load) {
			l.runEither(false, byName)
			for i, r := 0, rand.New(rand.NewPCG(1, 1)); i < 500; i++ {
				l.until(l.now() + within(r, 13*time.Second))
				l.change("", fmt.Sprint("8s-poll-", i%5))
			}
		}, -1},
		{"100 namespaces poll, and 500 objects come in another", isolated, 2, func(l *load) {
			l.runEither(false, func(ctx context.Context, name string, n int) (reconcile.Result, error) {
				r, err := byName(ctx, name, n)
				return reconcile.Result{RequeueAfter: r.RequeueAfter / 60}, err
			})
			for i := range 100 {
				l.create(in(strconv.Itoa(i), app(fmt.Sprint("200ms-poll-", i))))
			}
			l.until(time.Minute)
			for i := range 500 {
				l.change("new", fmt.Sprint("200ms-", i))
			}
		}, -1},
		{"dependents follow what they depend on, each in its own namespace", isolated, 2, func(l *load) {
			l.runEither(false, byName)
			for i := range 12 {
				l.change("base", fmt.Sprint("500ms-", i))
			}
			for i := range 12 {
				l.create(in(strconv.Itoa(i), app(fmt.Sprint("500ms-dependent-", i))))
			}
		}, 2500 * time.Millisecond},
	} {
		t.Run(c.name, func(t *testing.T) {
			story := func(l *load) {
				c.story(l)
				l.until(l.now() + 20*time.Minute)
			}
			stock, ours := slices.Max(waitsUnder(t, onStock, c.workers, story)), slices.Max(waitsUnder(t, c.route, c.workers, story))
			if t.Logf("stock %v, the kit %v", stock, ours); ours > stock || stock == day || c.stock >= 0 && stock.Round(100*time.Millisecond) != c.stock {
				t.Errorf("stock should take %v, and the kit no longer", c.stock)
			}
		})
	}
}

// A further worker may take a key early, whose run then stands in the way of that key's next change. That is the luck of one run.
func TestWithAnyThresholdIsolationStarvesNoKeyAndAddsNoWaitInRandomHours(t *testing.T) {
	var stockSum, ourSum time.Duration
	for seed := *firstTale; seed < *firstTale+*tales && !t.Failed() && !oldest; seed++ {
		r := rand.New(rand.NewPCG(seed, 6))
		n, threshold := 2+r.IntN(8), oneOf(r, time.Nanosecond, 100*time.Millisecond, 5*time.Second, time.Minute, day)
		var objects []client.Object
		var longest time.Duration
		for i := range 5 + r.IntN(40) {
			takes := within(r, oneOf(r, 50*time.Millisecond, 50*time.Millisecond, 10*time.Second, 5*time.Minute))
			objects, longest = append(objects, in(strconv.Itoa(r.IntN(4)), app(fmt.Sprint(takes, "-", i, oneOf(r, "", "poll", "fail"))))), max(longest, takes)
		}
		hanging := r.IntN(n)
		var steps []step
		for range 200 {
			steps = append(steps, step{at: within(r, taleLength), key: r.IntN(len(objects))})
		}
		slices.SortFunc(steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })
		story := func(l *load) {
			l.runEither(false, func(ctx context.Context, name string, n int) (reconcile.Result, error) {
				result, _ := byName(ctx, name, n)
				return result, map[bool]error{true: errDown}[strings.Contains(name, "fail") && l.now() < taleLength]
			})
			for i, s := range steps {
				if l.until(s.at); i%10 == 0 && i/10 < hanging {
					l.create(app(fmt.Sprint("1000h-", i)))
				}
				l.change(objects[s.key].GetNamespace(), objects[s.key].GetName())
			}
			l.until(4 * time.Hour)
		}
		stock, ours := waitsUnder(t, onStock, n, story), waitsUnder(t, under(kit.WithIsolation(threshold)), n, story)
		if slices.Max(ours) == day || slices.Max(ours) > slices.Max(stock)+longest {
			t.Errorf("-tale %d: the longest wait is %v, and on stock %v; the longest run takes %v", seed, slices.Max(ours), slices.Max(stock), longest)
		}
		for i := range stock {
			stockSum, ourSum = stockSum+stock[i], ourSum+ours[i]
		}
	}
	if t.Logf("the changes have waited %v on stock, and %v", stockSum, ourSum); ourSum > stockSum {
		t.Error("that is longer")
	}
}
