package pace

import (
	"testing"
	"time"

	"golang.org/x/time/rate"

	"github.com/wakeq/wakeq/internal/mono"
)

// Most of what a bucket does with a limiter that others use shows only in that limiter's tokens.

const second = mono.Time(time.Second)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

type fixture struct {
	*testing.T
	*bucket
}

// drained returns a bucket on a limiter of a token a second, all of which it has spent at time 0.
func drained(t *testing.T, burst int) fixture {
	f := fixture{t, newBucket(rate.NewLimiter(1, burst), epoch)}
	for range burst {
		f.grants(0, true)
	}
	f.grants(0, false)
	return f
}

func (f fixture) grants(now mono.Time, want bool) {
	f.Helper()
	if f.secure(now) != want {
		f.Fatalf("at %v, secure does not report %t", time.Duration(now), want)
	}
	if want {
		f.spend()
	}
}

// expects checks a reading that may reserve, and the limiter's tokens after it.
func (f fixture) expects(now, token mono.Time, tokens float64) {
	f.Helper()
	if got, left := f.nextToken(now, true), f.limiter.TokensAt(f.time(now)); got != token || left != tokens {
		f.Fatalf("at %v the next token is for %v and %v are left, want %v and %v",
			time.Duration(now), time.Duration(got), left, time.Duration(token), tokens)
	}
}

func (f fixture) otherReserves(now mono.Time) { f.limiter.ReserveN(f.time(now), 1) }

func TestABucketThatIsAloneReservesNothing(t *testing.T) {
	f := drained(t, 1)
	f.expects(0, second, 0)
	f.expects(second/2, second, 0.5)
	f.expects(second, second, 1)
	f.grants(second, true)
	f.expects(second, 2*second, 0)
}

func TestABucketReservesOneTokenOnceAnotherUserHasTakenOne(t *testing.T) {
	for _, at := range []mono.Time{0, second} { // ahead, or as it came
		f := drained(t, 1)
		f.expects(0, second, 0)
		f.otherReserves(at)
		if got := f.nextToken(at, false); got != 2*second || f.held {
			t.Fatalf("a reading that may not reserve gives %v, with held %t", time.Duration(got), f.held)
		}
		f.expects(second, 2*second, -1)
		f.expects(second, 2*second, -1)
		f.grants(2*second-1, false)
		f.grants(2*second, true)
		f.expects(2*second, 3*second, -1)
	}
}

func TestABucketStopsReservingOnceATokenIsLeftForIt(t *testing.T) {
	for name, notice := range map[string]func(fixture){
		"a reading": func(f fixture) {
			f.expects(2*second, 2*second, 1)
			f.otherReserves(2 * second)
			f.expected = mono.Never
		},
		"a hand-out": func(f fixture) { f.grants(2*second, true) },
	} {
		t.Run(name, func(t *testing.T) {
			f := drained(t, 1)
			f.otherReserves(0)
			f.nextToken(0, false)
			notice(f)
			f.expects(2*second, 3*second, 0)
		})
	}
}

func TestRoundingIsNotTakenForAnotherUser(t *testing.T) {
	f := drained(t, 1)
	f.expects(0, second, 0)
	f.expected = second - mono.Time(time.Microsecond)
	if f.nextToken(f.expected, true); f.held {
		t.Error("a token that is a microsecond late is reserved")
	}
}

func TestAReservationIsGivenBackWhenTheLimitChanges(t *testing.T) {
	f := drained(t, 1)
	f.otherReserves(0)
	f.expects(0, 2*second, -2)
	f.limiter.SetLimitAt(f.time(0), 2)
	if f.nextToken(0, false); f.held || f.limiter.TokensAt(f.time(0)) != -1 {
		t.Errorf("held is %t, with %v tokens", f.held, f.limiter.TokensAt(f.time(0)))
	}
}

func TestATokenThatCanBeUsedOutlastsAChangeOfTheLimit(t *testing.T) {
	for _, limit := range []rate.Limit{0, 0.5} {
		f := drained(t, 1)
		f.secure(second)
		f.limiter.SetLimitAt(f.time(second), limit)
		f.grants(second, true)
		f.grants(second, false)
	}
}

func TestABucketFillsFromTheNewTimeAfterAStepBack(t *testing.T) {
	f := drained(t, 1)
	f.expects(-10*second, -9*second, 0)
	f.expects(-10*second+second/2, -9*second, 0.5)
	f.expects(-20*second, -19*second, 0)
	if f.charged != -20*second {
		t.Errorf("it would count the step again, from %v", time.Duration(f.charged))
	}
}

func TestALimiterThatCanGrantNoTokenHasNoneToExpect(t *testing.T) {
	for name, change := range map[string]func(*rate.Limiter, time.Time){
		"no burst":         func(l *rate.Limiter, now time.Time) { l.SetBurstAt(now, 0) },
		"a limit of 0":     func(l *rate.Limiter, now time.Time) { l.SetLimitAt(now, 0) },
		"a negative limit": func(l *rate.Limiter, now time.Time) { l.SetLimitAt(now, -1) },
		"one in an aeon":   func(l *rate.Limiter, now time.Time) { l.SetLimitAt(now, 1e-12) },
		"the longest gap":  func(l *rate.Limiter, now time.Time) { l.SetLimitAt(now, rate.Every(time.Duration(mono.Never))) },
	} {
		f := drained(t, 1)
		change(f.limiter, f.time(0))
		if got := f.nextToken(0, true); got != mono.Never || f.held {
			t.Errorf("%s: a token is expected at %v, with held %t", name, time.Duration(got), f.held)
		}
		if f.secure(0) {
			t.Errorf("%s: a token is granted", name)
		}
		if f.contended = true; f.nextToken(0, true) != mono.Never || f.held {
			t.Errorf("%s: a token is reserved", name)
		}
	}
}

func TestABucketAtALimitOfZeroGrantsWhatWasLeft(t *testing.T) {
	f := drained(t, 5)
	f.limiter.SetLimitAt(f.time(2*second), 0)
	for _, want := range []bool{true, true, false} {
		if has := f.nextToken(2*second, true) == 2*second; has != want {
			t.Fatalf("a reading does not report %t", want)
		}
		f.grants(2*second, want)
	}
	if f.limiter.Burst() != 5 {
		t.Errorf("the burst has become %d", f.limiter.Burst())
	}
}
