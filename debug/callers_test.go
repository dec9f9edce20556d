package debug_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wakeq/wakeq/debug"
	"github.com/wakeq/wakeq/internal/hook"
	"github.com/wakeq/wakeq/queue"
	"github.com/wakeq/wakeq/workqueue"
)

// A controller sends its events through shared helpers, and each handler returns its own line.
type controller struct {
	workqueue.TypedRateLimitingInterface[string]
}

func (c controller) enqueue(key string)                       { c.AddRateLimited(key) }
func (c controller) enqueueOwner(key string)                  { c.enqueue(key) }
func (c controller) enqueueAfter(key string, d time.Duration) { c.AddAfter(key, d) }

func (c controller) onService(key string) int                { c.enqueueOwner(key); return line() }
func (c controller) onSecret(key string) int                 { c.Add(key); return line() }
func (c controller) onPause(key string, d time.Duration) int { c.enqueueAfter(key, d); return line() }
func (c controller) onCheck(key string, d time.Duration) int { c.enqueueAfter(key, d); return line() }

func line() int {
	_, _, n, _ := runtime.Caller(1)
	return n
}

var functionsPath = regexp.MustCompile(`github\S*\.`)

// callers is field for paths that lead to functions, of which it leaves only the names.
func (r rig[K]) callers(parameters string, paths ...string) string {
	r.t.Helper()
	return functionsPath.ReplaceAllString(r.field(parameters, paths...), "")
}

func TestThePageNamesTheHandlerBehindSharedHelpers(t *testing.T) {
	r := newRig(t, queue.Config[string]{Limiter: retryAfter(time.Second)}, debug.Options[string]{History: 10})
	c := controller{r.Queue}
	service, pause := c.onService("web"), c.onPause("web", time.Hour)
	c.onCheck("web", 2*time.Hour) // it meets a nearer deadline, and sets nothing
	want(t, r.callers("key=web", "key.timerCallers.*.trigger", "key.timerCallers.*.function", "key.timerCallers.*.line"),
		fmt.Sprint("[retry after] [onService onPause] ", []int{service, pause}))
	r.says("key=web", fmt.Sprint("debug_test.controller.onPause callers_test.go:", pause, " through debug_test.controller.enqueueAfter"))

	r.clock.Step(time.Second)
	c.onSecret("web")
	want(t, r.callers("key=web", "key.pendingCallers.*.function", "key.timerCallers.*.function"), "[onSecret onService] [onPause]")
	for range 3 {
		r.Get()
		r.Forget("web")
		r.Done("web")
		c.onService("web")
		r.clock.Step(time.Second)
	}
	want(t, r.callers("key=web", "key.runs.*.callers.*.function"), "[[onService] [onService] [onSecret onService]]")
	want(t, r.callers("key=web", "key.lastCallers.*.through.*.function"), "[[enqueueOwner enqueue]]")
	want(t, r.callers("", "overview.callers.*.function", "overview.callers.*.count"), "[onService onSecret onService] [2 1 1]")
	r.says("", "Runs by caller", fmt.Sprint("debug_test.controller.onService callers_test.go:", service))
	want(t, r.kinds(), "[]")
}

// The oracle keeps the names of who has asked as plain lists, by the rules of the docs.
func TestRandomCallsAreEachPutDownToTheirOwnRun(t *testing.T) {
	for seed := range scaled(12) {
		random := rand.New(rand.NewPCG(seed, 0))
		r := newRig(t, queue.Config[string]{}, debug.Options[string]{})
		c, after := controller{r.Queue}, r.Trigger("after")
		var events, fired []string
		var setBy string
		var deadline time.Time
		timer := func(by string, d time.Duration) {
			if at := r.Now().Add(d); deadline.IsZero() || at.Before(deadline) {
				setBy, deadline = by, at
			}
		}
		names := func(path string) string {
			got := strings.Fields(strings.NewReplacer("[", "", "]", "", "<nil>", "").Replace(r.callers("key=a", path+".*.function")))
			return fmt.Sprint(slices.Compact(slices.Sorted(slices.Values(got))))
		}
		for range 60 {
			d := time.Duration(1+random.IntN(5))*time.Second + time.Duration(random.IntN(1e6))
			switch random.IntN(8) {
			case 0:
				c.onSecret("a")
				events = append(events, "onSecret")
			case 1:
				c.onPause("a", d)
				timer("onPause", d)
			case 2:
				c.onCheck("a", d)
				timer("onCheck", d)
			case 3:
				after.After("a", d, queue.Replace)
				setBy, deadline, fired = "", r.Now().Add(d), nil
			case 4:
				after.Cancel("a")
				setBy, deadline, fired = "", time.Time{}, nil
			case 5, 6:
				r.clock.Step(d)
				if !deadline.IsZero() && !deadline.After(r.Now()) {
					fired, setBy, deadline = append(fired, setBy), "", time.Time{}
				}
			case 7:
				if _, ok := r.TryNext(); ok {
					r.Finish("a", nil)
					want(t, names("key.lastCallers"), fmt.Sprint(slices.Compact(slices.Sorted(strings.FieldsSeq(strings.Join(append(events, fired...), " "))))))
					events, fired = nil, nil
				}
			}
			want(t, names("key.timerCallers"), "["+setBy+"]")
		}
	}
}

func TestAReconcilerIsNamedAndNotTheWorkerThatCallsIt(t *testing.T) {
	r := plainRig(t, 0)
	r.Add("a")
	ctx, cancel := context.WithCancel(t.Context())
	r.Run(ctx, 1, func(context.Context, queue.Work[string]) error {
		r.AddAfter("a", time.Hour)
		cancel()
		return nil
	})
	want(t, r.callers("key=a", "key.timerCallers.*.function", "key.timerCallers.*.from"), "[func1] [<nil>]")
}

func TestATriggerNotesNoCallerUnlessItIsTold(t *testing.T) {
	r := plainRig(t, 1)
	r.run("a", "Secret")
	hook.Of[string](r.Queue).NoteCaller("a", "channel")
	r.run("a", "channel")
	r.run("a", "channel")
	want(t, r.callers("key=a", "key.runs.*.callers.*.function", "key.runs.*.callers.*.trigger"),
		"[<nil> [TestATriggerNotesNoCallerUnlessItIsTold] <nil>] [<nil> [channel] <nil>]")
}

func TestNotingAStackThatHasBeenSeenAllocatesNothing(t *testing.T) {
	defer debug.RegisterAll(new(debug.Handler), debug.Options[any]{History: 10})()
	q := workqueue.NewNative("q", queue.Config[string]{Limiter: retryAfter(time.Hour)})
	defer q.ShutDown()
	c := controller{q}
	want(t, testing.AllocsPerRun(100, func() {
		c.enqueueOwner("a")
		c.enqueueAfter("a", time.Hour)
		c.Add("a")
		q.Get()
		q.Forget("a")
		q.Done("a")
	}), "0")
}

func TestARunThatCallsForgetHasSucceededWhateverEventsCome(t *testing.T) {
	for _, calls := range []string{"event forget done", "forget event done", "done forget event", "forget done event", "finish event"} {
		r := newRig(t, queue.Config[string]{Limiter: retryAfter(time.Hour)}, debug.Options[string]{History: 1})
		r.Add("a")
		r.Get()
		for call := range strings.FieldsSeq(calls) {
			map[string]func(string){
				"event": r.AddRateLimited, "forget": r.Forget, "done": r.Done, "finish": func(key string) { r.Finish(key, nil) },
			}[call]("a")
		}
		want(t, calls+": "+r.field("key=a", "key.lastRun.outcome", "key.failures")+" "+r.kinds(), calls+": succeeded <nil> []")
		want(t, r.field("show=failing", "list.matches"), "0")
	}
}

func TestAWorkerThatRetriesAfterDoneHasFailed(t *testing.T) {
	r := newRig(t, queue.Config[string]{Limiter: retryAfter(time.Minute)}, debug.Options[string]{History: 1})
	r.Add("a")
	for range 3 {
		r.Get()
		r.Done("a")
		r.AddRateLimited("a")
		want(t, r.kinds(), "[failing]")
		r.clock.Step(time.Minute)
	}
	want(t, r.field("key=a", "key.runs.*.outcome", "key.failing.runs", "key.failing.since"), "[failed failed failed] 3 -3m0s")

	r.Get()
	r.Done("a")
	r.clock.Step(time.Second)
	r.AddRateLimited("a") // too late to be the worker's
	want(t, r.kinds(), "[]")
}
