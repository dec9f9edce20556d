package limit

import (
	"testing"
	"time"

	"github.com/wakeq/wakeq/internal/mono"
	"github.com/wakeq/wakeq/internal/order"
)

const second = mono.Time(time.Second)

// A rig is a Set with one Ready key in each slot, of the group named for that slot.
type rig struct {
	*testing.T
	set   Set
	now   mono.Time
	ready int
}

func newRig(t *testing.T, cfg Config, groups ...string) *rig {
	cfg.Grouped = true
	r := &rig{T: t, set: New(cfg), ready: len(groups)}
	for slot, name := range groups {
		if r.set.Order.Numbered() {
			r.set.Order.Insert(int32(slot), 0, order.Quick, int64(1+slot))
		} else {
			r.set.Order.Push(int32(slot), 0)
		}
		r.set.Join(int32(slot), name, 0, order.Quick)
	}
	r.set.Settle(0, false)
	return r
}

// start starts the key whose turn it is, after which its group's limiter has its next token at next.
func (r *rig) start(slot int32, next mono.Time) order.Group {
	r.Helper()
	var t Turn
	if !r.set.Next(r.ready, &t) || t.Slot != slot {
		r.Fatalf("the turn is %+v, want that of slot %d", t, slot)
	}
	t.After = Reading{At: r.now, Next: next, Full: next}
	r.set.Start(&t, order.Quick)
	r.ready--
	r.set.Settle(r.now, false)
	return t.Group
}

func (r *rig) pass(until mono.Time) {
	for r.now = until; r.set.NextAlarm() <= until; {
		r.set.Ring(until)
	}
	r.set.Settle(until, false)
}

func (r *rig) want(slot int32, b Blocker, alarm mono.Time) {
	r.Helper()
	r.set.Settle(r.now, false)
	if got := r.set.Blocker(slot, order.Quick); got != b || r.set.NextAlarm() != alarm {
		r.Fatalf("the key is blocked by %q and the alarm at %d, want %q and %d", got, r.set.NextAlarm(), b, alarm)
	}
}

func TestACapBlocksUntilARunEndsOrItIsRaised(t *testing.T) {
	running := 1
	r := newRig(t, Config{Ask: func(string) (int, *Pace) { return running, nil }}, "a", "a", "a")
	g := r.start(0, 0)
	r.want(1, GroupRunning, mono.Never)
	r.set.End(g)
	r.want(1, NotBlocked, mono.Never)
	r.start(1, 0)
	running = 2
	r.want(2, GroupRunning, mono.Never)
	r.set.AskAgain("a")
	r.want(2, NotBlocked, mono.Never)
}

func TestAPauseEndsAtItsAlarmAndIsShortenedOnlyIfThatIsAllowed(t *testing.T) {
	r := newRig(t, Config{}, "a")
	r.set.PauseGroup(0, "a", time.Minute, false)
	r.set.PauseGroup(0, "a", time.Second, true)
	r.want(0, GroupPause, 60*second)
	r.set.PauseGroup(0, "a", time.Second, false)
	r.want(0, GroupPause, second)
	r.pass(second)
	r.want(0, NotBlocked, mono.Never)
}

func TestADryPaceBlocksAllItsGroupsAndAsksForAReadingEachSecond(t *testing.T) {
	p := new(Pace)
	r := newRig(t, Config{Ask: func(string) (int, *Pace) { return 0, p }}, "a", "b")
	r.start(0, 60*second)
	r.want(1, GroupPace, second)
	r.pass(second)
	if r.set.Unread() != p {
		t.Fatal("no reading is asked for")
	}
	r.set.Read(p, Reading{At: second, Next: second})
	r.want(1, NotBlocked, mono.Never)
}

func TestAGroupWithNoKeysIsTrackedUntilItsPaceWouldBeFull(t *testing.T) {
	p := new(Pace)
	r := newRig(t, Config{Ask: func(string) (int, *Pace) { return 0, p }}, "a")
	r.set.End(r.start(0, 60*second))
	for _, now := range []mono.Time{0, 60*second - 1, 60 * second} {
		r.pass(now)
		if p.Unused() != (now == 60*second) {
			t.Errorf("at %d the pace is unused: %t", now, p.Unused())
		}
	}
}

func TestASlowRunCastsSuspicionOnlyIfItIsNews(t *testing.T) {
	for _, c := range []struct {
		known order.Kind
		want  Blocker
		alarm mono.Time
	}{
		{order.Quick, NoRoom, (1 + patience) * second},
		{order.Slow, NotBlocked, mono.Never},
	} {
		r := newRig(t, Config{Slow: Slow{After: time.Second, Running: 1}}, "a", "a")
		run := r.set.Time(0, r.start(0, 0), c.known)
		r.pass(run.SlowAt)
		r.set.Overrun(r.now, &run, c.known)
		r.want(1, c.want, c.alarm)
		r.pass((1 + patience) * second)
		r.want(1, NotBlocked, mono.Never)
	}
}
