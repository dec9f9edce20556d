package machine

import (
	"math"
	"testing"
	"time"
)

// These are choices that change no answer, but only what a call or a key costs.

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

func TestTheMemoryOfRunsGoesWithThem(t *testing.T) {
	const n = 20_000
	m := New(Config[int]{Burst: 1})
	for key := range n {
		m.Add(0, key, Cause{})
		var w Work[int]
		m.Choose(0, &w)
		m.Take(&w)
	}
	for key := range n {
		m.Done(0, key, nil)
	}
	if cap(m.runs) > n/4 {
		t.Errorf("there is room for %d runs", cap(m.runs))
	}
}
