package pace

import (
	"math"
	"time"

	"golang.org/x/time/rate"

	"github.com/wakeq/wakeq/internal/limit"
	"github.com/wakeq/wakeq/internal/mono"
)

// A bucket is a rate.Limiter that others may be using too, and what the queue has of it.
//
// Alone on a limiter, it takes a token only for a hand-out, so keys that wait or leave owe
// nothing. But a caller of Wait reserves each token before it exists, and would get them all.
// So once a token has gone to someone else, the bucket too reserves ahead, one at most.
type bucket struct {
	limiter *rate.Limiter
	epoch   time.Time
	limit   rate.Limit // at the last reading

	held        bool              // it has taken a token that no hand-out has used
	usable      mono.Time         // from this time
	reservation *rate.Reservation // by which, if that was ahead

	charged   mono.Time // when it last took one at a limit above 0, or Unread
	expected  mono.Time // when the next was to come, at a reading that found none since; or Never
	contended bool

	leftAtZero int // how many more it may take while the limit stays 0
}

// A difference of fewer tokens than this is put down to rounding.
const rounding = 0.001

func newBucket(limiter *rate.Limiter, epoch time.Time) *bucket {
	return &bucket{limiter: limiter, epoch: epoch, limit: -1, charged: mono.Unread, expected: mono.Never}
}

func (b *bucket) time(t mono.Time) time.Time { return b.epoch.Add(time.Duration(t)) }

func (b *bucket) unlimited() bool { return b.limit == rate.Inf }

// readLimit forgets what a change of the limit, another user's cancellation or a clock that has gone back has made wrong.
func (b *bucket) readLimit(now mono.Time) {
	limit := min(b.limiter.Limit(), rate.Inf)
	if b.held && b.usable > now && !b.worthKeeping(now, limit) {
		b.held = false
		if b.reservation != nil {
			b.cancel(b.time(now))
		}
	}
	if limit == b.limit && now >= b.charged {
		return
	}
	if limit == 0 && b.limit != 0 {
		b.leftAtZero = b.limiter.Burst()
		if b.charged != mono.Unread {
			b.leftAtZero = int(min(b.limiter.TokensAt(b.time(now)), math.MaxInt32))
		}
	}
	if now < b.charged { // or the limiter would gain nothing until the clock had returned
		b.limiter.AllowN(b.time(now), 0)
		b.charged = now
	}
	b.limit, b.expected, b.contended = limit, mono.Never, false
}

// cancel gives the reservation back. If others have reserved at a higher limit since,
// CancelAt returns more than the one token, so this takes the rest again.
func (b *bucket) cancel(t time.Time) {
	before := b.limiter.TokensAt(t)
	b.reservation.CancelAt(t)
	for extra := b.limiter.TokensAt(t) - before - 1; extra > rounding; extra-- {
		b.limiter.ReserveN(t, 1)
	}
}

// worthKeeping reports whether the reserved token comes no later than a new one would at this
// limit. To cancel it gives the limiter nothing back once others have reserved after it.
func (b *bucket) worthKeeping(now mono.Time, limit rate.Limit) bool {
	return now >= b.charged && limit > 0 && limit != rate.Inf &&
		1-b.limiter.TokensAt(b.time(now)) >= float64(limit)*b.usable.Since(now).Seconds()
}

// read makes a reading. With reserve, it may ask for a token ahead.
func (b *bucket) read(now mono.Time, reserve bool) limit.Reading {
	next := b.nextToken(now, reserve)
	return limit.Reading{At: now, Next: next, Full: b.fullAt(now), Reserved: b.held, Unlimited: b.unlimited()}
}

// nextToken returns when there will be a token: now, later, or Never at the present limit.
func (b *bucket) nextToken(now mono.Time, reserve bool) mono.Time {
	b.readLimit(now)
	switch {
	case b.unlimited():
		return now
	case b.held:
		return max(b.usable, now)
	case b.limit == 0 && b.takeAtZero(now):
		return now
	case !(b.limit > 0) || b.limiter.Burst() <= 0:
		return mono.Never
	}
	tokens := b.limiter.TokensAt(b.time(now))
	at := b.after(now, 1-tokens)
	if at == now {
		b.contended = false
		return now
	}
	b.contended = b.contended || tokens < -rounding || now >= b.expected && tokens < 1-rounding
	b.expected = at
	if !b.contended || !reserve || at == mono.Never {
		return at
	}
	if r := b.limiter.ReserveN(b.time(now), 1); r.OK() {
		at = now.Add(r.DelayFrom(b.time(now)))
		b.held, b.usable, b.reservation, b.charged = true, at, r, now
	}
	return at
}

// after returns when the limiter will have gained so many tokens.
func (b *bucket) after(now mono.Time, tokens float64) mono.Time {
	switch wait := tokens / float64(b.limit) * float64(time.Second); {
	case tokens <= 0:
		return now
	case wait >= 0 && wait < math.MaxInt64:
		return now.Add(time.Duration(wait))
	}
	return mono.Never
}

// Below this limit the wait for a token may overflow a Duration, and x/time then grants it at once.
const glacial = 1e-6

// secure takes a token for the next hand-out, unless it has one, and reports whether there is one now.
func (b *bucket) secure(now mono.Time) bool {
	b.readLimit(now)
	switch {
	case b.unlimited():
		return true
	case b.held && (b.usable > now || b.limit == 0 || b.fullAt(now) > now):
		return b.usable <= now
	case b.limit == 0:
		return b.takeAtZero(now)
	case b.limit < glacial && b.after(now, 1-b.limiter.TokensAt(b.time(now))) == mono.Never:
		b.held = false
		return false
	}
	// A token that was kept until the limiter was full again would be one more than its burst.
	b.held = b.limiter.AllowN(b.time(now), 1)
	if b.held {
		b.usable, b.reservation, b.charged, b.contended = now, nil, now, false
	}
	return b.held
}

// takeAtZero takes one of the tokens that are left at a limit of 0. x/time v0.3 takes
// those from the burst, for good, so this puts the burst back and keeps its own count.
func (b *bucket) takeAtZero(now mono.Time) bool {
	burst := b.limiter.Burst()
	if b.leftAtZero <= 0 || !b.limiter.AllowN(b.time(now), 1) {
		return false
	}
	if b.limiter.Burst() < burst {
		b.limiter.SetBurstAt(b.time(now), burst)
	}
	b.held, b.usable, b.reservation = true, now, nil
	b.leftAtZero--
	return true
}

// dropBefore gives up a reserved token that came before a pause ended. Every queue that shares
// the limiter may have one, and they would all start at once.
func (b *bucket) dropBefore(resumed, now mono.Time) {
	if b.reservation != nil && b.usable < resumed && resumed <= now {
		b.held = false
	}
}

// spend uses up the token that secure has taken.
func (b *bucket) spend() { b.held, b.expected = false, mono.Never }

// fullAt returns when the limiter will be full, if nobody takes a token.
func (b *bucket) fullAt(now mono.Time) mono.Time {
	if b.unlimited() {
		return now
	}
	return b.after(now, float64(b.limiter.Burst())-b.limiter.TokensAt(b.time(now)))
}
