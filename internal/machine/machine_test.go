package machine

import (
	"math"
	"strconv"
	"testing"
	"time"

	"golang.org/x/time/rate"
)

// These are choices that change no answer, but only what a call or a key costs.

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func TestOnlyAPeriodOfWholeMillisecondsThat32BitsHoldIsInline(t *testing.T) {
	const longest = math.MaxUint32 * time.Millisecond
	for period, want := range map[time.Duration]bool{
		0: true, 1: false, time.Millisecond: true, time.Second + 1: false, time.Hour: true, longest: true, longest + time.Millisecond: false,
	} {
		if fitsInline(period) != want {
			t.Errorf("%v: want %t", period, want)
		}
	}
}

func TestAKeyThatIsLeftWithOneTimerGivesItsSideRecordBack(t *testing.T) {
	for _, period := range []time.Duration{time.Minute, time.Hour} {
		for _, cancelled := range []TriggerID{OnAfter, OnRetry} {
			m := New(Config[string]{Burst: 1})
			m.Every(0, "a", Cause{Trigger: OnAfter}, period, period)
			m.Retry(0, "a", 2*time.Minute)
			m.Cancel(0, "a", cancelled)
			if m.sides.Len() != 0 || m.extras.Len() != 0 {
				t.Errorf("%d side records and %d extras are left", m.sides.Len(), m.extras.Len())
			}
		}
	}
}

// onPaces returns a machine in which each key is a group, with the limiter that pace returns.
func onPaces(pace func() *rate.Limiter) *Machine[string] {
	m := New(Config[string]{
		Burst: 1, Epoch: epoch, Group: func(key string) string { return key },
		GroupLimits: func(string) (int, *rate.Limiter) { return 0, pace() },
	})
	return &m
}

func addAndSort(m *Machine[string], now Time, key string) {
	m.Add(now, key, Cause{})
	m.Sort()
}

// serveAll ends every run that may start, and returns how many.
func serveAll(m *Machine[string], now Time) (n int) {
	for m.setTime(now); m.CanStart() || m.Behind(now); m.Sort() {
		if turn, ok := m.Choose(now); ok {
			var w Work[string]
			m.Describe(turn, &w)
			m.Take(turn, &w)
			m.Done(now, w.Key, nil)
			n++
		}
	}
	return n
}

func TestManyLimitersAreReadAMillisecondApartOnAverage(t *testing.T) {
	const n = 3000
	m := onPaces(func() *rate.Limiter { return rate.NewLimiter(rate.Every(time.Hour), 1) })
	for range 2 {
		for i := range n {
			addAndSort(m, 0, strconv.Itoa(i))
		}
		serveAll(m, 0)
	}
	for m.Behind(n * Time(time.Millisecond)) {
		m.Expire(n * Time(time.Millisecond))
	}
	if got := time.Duration(m.NextAlarm()); got != 2*n*time.Millisecond {
		t.Errorf("the next reading is at %v", got)
	}
}

func TestAGroupHasAnAlarmToForgetItOnlyWhileItHasNoKeys(t *testing.T) {
	m := onPaces(func() *rate.Limiter { return rate.NewLimiter(1, 5) })
	addAndSort(m, 0, "a")
	if serveAll(m, 0); m.NextAlarm() != second {
		t.Fatalf("the group is to be forgotten at %v", time.Duration(m.NextAlarm()))
	}
	if addAndSort(m, 0, "a"); m.NextAlarm() != Never {
		t.Fatalf("a group with a key has an alarm at %v", time.Duration(m.NextAlarm()))
	}
	serveAll(m, 0)
	if serveAll(m, 2*second); m.NextAlarm() != Never || m.byName.Len() != 0 || m.lines.Len() != 0 {
		t.Errorf("%d groups and %d lines are left", m.byName.Len(), m.lines.Len())
	}
}

func TestAGroupWhoseTokenHasGoneToAnotherUserReservesTheNextAtItsTurn(t *testing.T) {
	pace := rate.NewLimiter(1, 1)
	m := onPaces(func() *rate.Limiter { return pace })
	addAndSort(m, 0, "a")
	pace.ReserveN(epoch, 1)
	pace.ReserveN(epoch, 1)
	if n := serveAll(m, 0); n != 0 || pace.TokensAt(epoch) != -2 {
		t.Fatalf("%d runs, with %v tokens left", n, pace.TokensAt(epoch))
	}
	// With nobody left in the line, the hand-out reserves no further token.
	if n := serveAll(m, 2*second); n != 1 || pace.TokensAt(epoch.Add(2*time.Second)) != 0 {
		t.Errorf("%d runs, with %v tokens left", n, pace.TokensAt(epoch.Add(2*time.Second)))
	}
}

func TestTheMemoryOfRunsGoesWithThem(t *testing.T) {
	const n = 20_000
	m := New(Config[int]{Burst: 1})
	for key := range n {
		m.Add(0, key, Cause{})
		turn, _ := m.Choose(0)
		m.Take(turn, new(Work[int]))
	}
	for key := range n {
		m.Done(0, key, nil)
	}
	if cap(m.runs) > n/4 {
		t.Errorf("there is room for %d runs", cap(m.runs))
	}
}

func TestSkippingEndsOnlyATurnThatHasCome(t *testing.T) {
	for passed, want := range map[int]rotation{lowerShare - 2: {passed: lowerShare - 2}, lowerShare - 1: {started: true, last: 3}} {
		r := rotation{passed: passed}
		if r.skip(3); r != want {
			t.Errorf("after %d hand-outs: %+v", passed, r)
		}
	}
}
