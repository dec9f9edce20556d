package kit_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq/kit"
)

// A saga is a random story of one object, whose reconciler counts its status up to the goal in its spec, and for a
// while has bad habits. It keeps its own account of what may wait: only the writes that those habits make.
type saga struct {
	*stage
	mu     sync.Mutex
	rng    *rand.Rand
	habits []string
	idle   map[string]bool // the versions that a habit has written
	heard  []heard
	due    []span // each retry and deadline: when it was asked for, and for when
	spans  []span // of the runs
	defers bool
}

type heard struct {
	at      time.Duration
	version string
}

type span struct{ from, to time.Duration }

const sagaRetry = 7 * time.Second

func (g *saga) draw(ds ...time.Duration) time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	d := oneOf(g.rng, ds...)
	return d/2 + time.Duration(g.rng.Int64N(int64(d)))
}

func (g *saga) Reconcile(ctx context.Context, _ reconcile.Request) (r reconcile.Result, err error) {
	from, d := g.now(), appIn("app")
	g.mu.Lock()
	habits, deferred := g.habits, g.defers && g.rng.IntN(3) == 0
	g.mu.Unlock()
	defer func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.spans = append(g.spans, span{from, g.now()}); err != nil {
			g.due = append(g.due, span{g.now(), g.now() + sagaRetry})
		} else if r.RequeueAfter > 0 {
			g.due = append(g.due, span{g.now(), g.now() + r.RequeueAfter})
		}
	}()
	g.read(ctx, d)
	time.Sleep(g.draw(time.Second))
	if deferred {
		return reconcile.Result{RequeueAfter: g.draw(time.Second)}, nil
	}
	if d.Status.Replicas < d.Spec.MinReadySeconds {
		return counting(ctx, g.GetClient(), d, 0)
	}
	for _, habit := range habits {
		read := d.ResourceVersion
		switch habit {
		case "reorder":
			_, err = reordering(ctx, g.GetClient(), d, 0)
		case "stamp":
			_, err = stamping(ctx, g.GetClient(), d, 0)
		case "fail":
			_, err = reportingErrors(false)(ctx, g.GetClient(), d, int(g.now()))
		case "rewrite": // it changes nothing, and meets no conflict, so its answer may have another writer's version
			same := d.DeepCopy()
			same.ResourceVersion = ""
			err = g.GetClient().Status().Update(ctx, same)
		}
		g.mu.Lock()
		g.idle[d.ResourceVersion] = g.idle[d.ResourceVersion] || d.ResourceVersion != read
		g.mu.Unlock()
		if err != nil {
			break
		}
	}
	return r, err
}

// play returns the object as it has come to rest.
func (g *saga) play(api *apiServer, seed uint64) deployment {
	user := rand.New(rand.NewPCG(seed, 3))
	g.rng, g.idle, g.defers = rand.New(rand.NewPCG(seed, 4)), map[string]bool{}, user.IntN(3) == 0
	lags := oneOf(user, []time.Duration{time.Millisecond}, []time.Duration{time.Millisecond, 50 * time.Millisecond}, []time.Duration{time.Millisecond, 2 * time.Second})
	api.lag = func() time.Duration { return g.draw(lags...) }
	api.back = func() time.Duration { return g.draw(time.Millisecond, 100*time.Millisecond) }
	listening := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.heard = append(g.heard, heard{g.now(), e.ObjectNew.GetResourceVersion()})
		return true
	}}
	options := controller.Options{RateLimiter: backingOff(sagaRetry, sagaRetry).RateLimiter, UsePriorityQueue: oneOf(user, &no, map[bool]*bool{true: &no, false: &yes}[oldest])}
	g.check(builder.ControllerManagedBy(g).For(app(""), builder.WithPredicates(listening)).WithOptions(options).Complete(g))
	g.startOn(g)
	api.put(withList("app"))
	for range 12 {
		time.Sleep(time.Duration(user.Int64N(int64(oneOf(user, time.Second, time.Minute, 3*time.Minute)))))
		if habits := oneOf(user, nil, nil, nil, []string{}, []string{"reorder"}, []string{"reorder", "rewrite"}, []string{"stamp"}, []string{"reorder", "stamp"}, []string{"fail"}); habits != nil {
			g.mu.Lock()
			g.habits = habits
			g.mu.Unlock()
		}
		goal := user.Int32N(25)
		api.change("app", oneOf(user, reorder, runNow, func(d deployment) { d.Spec.MinReadySeconds += goal }))
	}
	g.mu.Lock()
	g.habits = nil
	g.mu.Unlock()
	g.until(g.now() + time.Hour)
	return api.stored(appIn("app")).(deployment)
}

// firstRunFrom returns when a run first started at t or later, and when that could have been with a free worker.
func (g *saga) firstRunFrom(t time.Duration) (actual, soonest time.Duration) {
	actual, soonest = day, t
	for _, s := range g.spans {
		if s.from >= t {
			return s.from, soonest
		}
		soonest = max(t, s.to)
	}
	return actual, soonest
}

// judge returns how many events have waited.
func (g *saga) judge() (waited int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, e := range g.heard {
		switch actual, soonest := g.firstRunFrom(e.at); {
		case actual == soonest:
		case g.idle[e.version] && actual <= soonest+5*time.Minute:
			waited++
		default:
			g.t.Errorf("version %s came at %v, and its run at %v; a habit wrote it: %t", e.version, e.at, actual, g.idle[e.version])
		}
	}
	for _, d := range g.due {
		if actual, _ := g.firstRunFrom(d.from); actual > d.to {
			g.t.Errorf("a run was due at %v, and came at %v", d.to, actual)
		}
	}
	return waited
}

// The one key has its worker to itself, so on stock each cause has its run as soon as the key is free.
func TestOnlyEmptyEchoesWaitAndEachStoryComesToStocksRestInRandomStories(t *testing.T) {
	var waited []int
	for seed := *firstTale; seed < *firstTale+*tales && !t.Failed(); seed++ {
		t.Run(fmt.Sprint("tale=", seed), func(t *testing.T) {
			var states []string
			for _, with := range [][]kit.Option{nil, oneLine} {
				withServer(t, with, func(s *stage, api *apiServer) {
					g := &saga{stage: s}
					d := g.play(api, seed)
					n := g.judge()
					if waited = append(waited, n); with == nil && n > 0 || g.spans[len(g.spans)-1].to > g.now()-30*time.Minute {
						t.Errorf("%d events have waited, and the last run was at %v", n, g.spans[len(g.spans)-1])
					}
					states = append(states, strconv.Itoa(int(d.Status.Replicas))+" of "+strconv.Itoa(int(d.Spec.MinReadySeconds)))
				})
			}
			if states[0] != states[1] {
				t.Errorf("it rests at %s, and on stock at %s", states[1], states[0])
			}
		})
	}
	braked := len(slices.DeleteFunc(waited, func(n int) bool { return n == 0 }))
	if t.Logf("echoes have waited in %d of %d stories", braked, *tales); braked < int(*tales)/3 {
		t.Error("that is too few")
	}
}
