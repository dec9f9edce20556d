package queue_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wakeq/wakeq/internal/hook"
	"github.com/wakeq/wakeq/queue"
)

func TestResetDropsSomeTriggersAndKeepsThePlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := queue.New(queue.Config[string]{})
		in := hook.Of(q)
		drop, then := in.Set("poll", "retry"), in.Set("delete")
		q.Add("a")
		q.Get()
		q.Finish("a", errors.New("down"))
		q.Hold("a", time.Hour)
		q.AddAfter("a", time.Minute)
		q.Trigger("poll").After("a", 0, queue.Earliest)
		q.Add("b")

		if !in.Reset("a", drop, then, false) || in.Reset("b", drop, then, false) || in.Reset("c", drop, then, false) {
			t.Error("only a key that lost something should fire")
		}
		if w, _ := q.TryNext(); w.Key != "a" || w.Reason.String() != "delete" || q.Explain("a").Gate != "" {
			t.Errorf("the first run is %v, of %v", w, q.Explain("a"))
		}
		if got, want := in.Facts("a"), (hook.Facts{Armed: in.Set("after"), Running: true, Firings: then}); got != want {
			t.Errorf("the facts are %+v, want %+v", got, want)
		}
		if !in.Reset("c", drop, then, true) || in.Facts("c").Pending != then {
			t.Errorf("with always, c is %v", q.Explain("c"))
		}
	})
}

func TestAPromptTimerWaitsForAHoldButNotForTheRetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := queue.New(queue.Config[string]{GatedTimers: []string{"poll", "requeue"}})
		in := hook.Of(q)
		in.Classify(in.Set("requeue"), 0)
		for key, name := range map[string]string{"polled": "poll", "requeued": "requeue", "held": "requeue"} {
			q.Trigger("retry").After(key, time.Hour, queue.Earliest)
			q.Trigger(name).After(key, 0, queue.Earliest)
		}
		q.Hold("held", time.Hour)
		if w, _ := q.TryNext(); w.Key != "requeued" || q.Len() != 0 {
			t.Errorf("%v runs, and %d more are Ready", w, q.Len())
		}
	})
}

func TestAnEventfulFiringIsNeverLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := queue.New(queue.Config[string]{})
		in := hook.Of(q)
		in.Classify(0, in.Set("edit"))
		late := map[string]time.Duration{}
		defer q.Measure(func(s queue.Sample[string]) {
			if s.Fired {
				late[s.Key] = s.Late
			}
		})()
		q.Trigger("edit").After("edited", 0, queue.Earliest)
		q.Trigger("edit").After("both", 0, queue.Earliest)
		q.AddAfter("both", time.Minute)
		time.Sleep(time.Hour)
		q.Get()
		q.Get()
		if len(late) != 1 || late["both"] != 59*time.Minute {
			t.Errorf("the late runs are %v", late)
		}
	})
}

func TestGivingUpEndsTheWaitForAKeyThatIsAlwaysBusy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := queue.New(queue.Config[string]{})
		hopeless, told := errors.New("hopeless"), error(nil)
		defer q.Measure(func(s queue.Sample[string]) { told = errors.Join(told, s.Err) })()
		q.Add("a")
		awaited := make(chan error)
		go func() { awaited <- q.Await(t.Context(), "a") }()
		synctest.Wait()
		q.Get()
		q.Add("a")
		hook.Of(q).GiveUp("a", hopeless)
		if err := <-awaited; err != nil || !errors.Is(told, hopeless) {
			t.Errorf("Await returned %v, and the Samples had %v", err, told)
		}
	})
}
