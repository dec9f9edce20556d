package limit

import (
	"time"

	"github.com/wakeq/wakeq/internal/mono"
	"github.com/wakeq/wakeq/internal/order"
)

// A Pace is what is known of one rate limiter. The groups that have it are behind one order.Limit,
// which is closed from a reading that finds no token until one is expected.
type Pace struct {
	Bucket    any  // the caller's way to the limiter
	Unlimited bool // as of the last reading

	turns order.Limit
	users int // tracked groups that have it

	last   Reading
	dry    bool
	alarm  alarm // for the next reading, while it is dry and a key waits
	unread bool  // it is in Set.unread
}

// A Reading is what a rate limiter has said.
type Reading struct {
	At        mono.Time
	Next      mono.Time // when there is a token: At, later, or Never at the present limit
	Full      mono.Time // when it is full, if nobody takes one
	Reserved  bool      // the token at Next is the queue's already
	Unlimited bool
}

// A limit can change at any time, so one that is waited for is read at least every
// maxReadingGap, or every readingGapEach for each such limiter if that is longer.
const (
	maxReadingGap  = time.Second
	readingGapEach = time.Millisecond
)

// Waiting returns how many keys have only this group's pace to pass.
func (p *Pace) Waiting() int { return p.turns.Len() }

// Unused reports whether no group has the pace any more.
func (p *Pace) Unused() bool { return p.users == 0 }

// Unread returns a group's pace that needs a call of Read, or nil. One that is Unused comes
// up a last time, so that the caller can forget it.
func (s *Set) Unread() *Pace {
	if len(s.unread) == 0 {
		return nil
	}
	return s.unread[len(s.unread)-1]
}

func (s *Set) askForReading(p *Pace) {
	if !p.unread {
		p.unread = true
		s.unread = append(s.unread, p)
	}
}

// Read tells what a pace's limiter has said.
func (s *Set) Read(p *Pace, r Reading) {
	if s.Unread() == p {
		n := len(s.unread) - 1
		s.unread[n], s.unread, p.unread = nil, s.unread[:n], false
	}
	p.last, p.Unlimited = r, r.Unlimited
	if r.Next <= r.At {
		s.open(p)
		return
	}
	p.dry = true
	s.Order.Set(&p.turns, order.State{Closed: true})
	next := mono.Never
	if p == s.cfg.Pace || p.Waiting() > 0 {
		next = min(r.Next, r.At.Add(max(maxReadingGap, time.Duration(s.waitedFor)*readingGapEach)))
	}
	s.setReading(p, next)
}

func (s *Set) open(p *Pace) {
	p.dry = false
	s.Order.Set(&p.turns, order.State{})
	s.setReading(p, mono.Never)
}

func (s *Set) setReading(p *Pace, when mono.Time) {
	if p.alarm.isSet() {
		s.waitedFor--
	}
	s.alarms.set(&p.alarm, when, nil, p)
	if p.alarm.isSet() {
		s.waitedFor++
	}
}

// review starts the readings of a dry pace when a key begins to wait for it, and stops them when none does.
func (s *Set) review(now mono.Time, p *Pace) {
	if p.Waiting() == 0 {
		s.setReading(p, mono.Never)
	} else if p.dry && !p.alarm.isSet() {
		s.lookAgain(now, p)
	}
}

// lookAgain opens a pace whose token is due, so that the very next turn may have it, and asks for a reading.
// The queue's own pace needs none, as a worker will find out.
func (s *Set) lookAgain(now mono.Time, p *Pace) {
	s.setReading(p, mono.Never)
	if p.last.Next <= now || p == s.cfg.Pace {
		s.open(p)
	}
	if p != s.cfg.Pace {
		s.askForReading(p)
	}
}

// release notes that a group no longer has a pace, which may be nil.
func (s *Set) release(p *Pace) {
	if p == nil {
		return
	}
	p.users--
	if p.users == 0 {
		s.askForReading(p)
	}
}
