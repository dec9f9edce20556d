// Package pace is the only code that calls a rate.Limiter. It takes the tokens for a turn, and
// makes the readings that package limit asks for. It imports limit, mono, table and x/time/rate.
//
// A limiter that is told a time in the past counts the time since then twice, and a user's callback may
// have taken any time since the queue read its clock. So each use of a limiter reads the clock afresh.
package pace

import (
	"time"

	"golang.org/x/time/rate"

	"github.com/wakeq/wakeq/internal/limit"
	"github.com/wakeq/wakeq/internal/mono"
	"github.com/wakeq/wakeq/internal/table"
)

// A Set is the rate limiters that one queue uses. It does not lock.
type Set struct {
	Whole *limit.Pace // of the whole queue, or nil

	epoch  time.Time // what a limiter is told for the time 0
	clock  func() mono.Time
	groups table.Table[*rate.Limiter, *limit.Pace]
}

// New returns a Set with the limiter of the whole queue, which may be nil.
func New(whole *rate.Limiter, epoch time.Time, clock func() mono.Time) *Set {
	s := &Set{epoch: epoch, clock: clock, groups: table.New[*rate.Limiter, *limit.Pace]()}
	if whole != nil {
		s.Whole = &limit.Pace{Bucket: newBucket(whole, epoch)}
	}
	return s
}

// CanGrant reports whether a limiter could ever grant a token.
func CanGrant(l *rate.Limiter) bool { return l.Limit() >= rate.Inf || l.Limit() >= 0 && l.Burst() > 0 }

func bucketOf(p *limit.Pace) *bucket { return p.Bucket.(*bucket) }

// For returns the pace of the groups that have a limiter, or nil for nil.
func (s *Set) For(l *rate.Limiter) *limit.Pace {
	if l == nil {
		return nil
	}
	_, c := s.groups.Put(l)
	if c.Val == nil {
		c.Val = &limit.Pace{Unlimited: l.Limit() >= rate.Inf}
		if s.Whole != nil && bucketOf(s.Whole).limiter == l {
			c.Val.Bucket = s.Whole.Bucket // so that a turn takes one token for both
		} else {
			c.Val.Bucket = newBucket(l, s.epoch)
		}
	}
	return c.Val
}

// Secure takes the tokens for a turn, or else returns the pace that has none. It takes none until each
// has one. If another user takes the second meanwhile, the first is kept for the next turn.
func (s *Set) Secure(t *limit.Turn) (refused *limit.Pace, r limit.Reading) {
	now := s.clock()
	paces := [...]*limit.Pace{t.Whole, t.Own}
	for _, p := range paces {
		if p != nil {
			bucketOf(p).dropBefore(t.Resumed, now)
		}
	}
	if t.Whole != nil && t.Own != nil {
		if r = bucketOf(t.Own).read(now, true); r.Next > now {
			return t.Own, r
		}
	}
	for _, p := range paces {
		if p != nil && !bucketOf(p).secure(now) {
			r = bucketOf(p).read(now, true)
			r.Next = max(r.Next, now+1)
			return p, r
		}
	}
	return nil, r
}

// Spend uses up the tokens that Secure has taken, and fills in the turn's reading.
func (s *Set) Spend(t *limit.Turn) {
	if t.Own != nil {
		now := s.clock()
		bucketOf(t.Own).spend()
		t.After = bucketOf(t.Own).read(now, t.Own.Waiting() > 1)
	}
	if t.Whole != nil && (t.Own == nil || t.Own.Bucket != t.Whole.Bucket) {
		bucketOf(t.Whole).spend()
	}
}

// Read makes the reading of a group's pace, and forgets one that is unused.
func (s *Set) Read(p *limit.Pace) limit.Reading {
	if p.Unused() {
		s.groups.Discard(bucketOf(p).limiter)
		return limit.Reading{}
	}
	return bucketOf(p).read(s.clock(), p.Waiting() > 0)
}

// Peek makes a reading that reserves nothing.
func (s *Set) Peek(p *limit.Pace) limit.Reading { return bucketOf(p).read(s.clock(), false) }
