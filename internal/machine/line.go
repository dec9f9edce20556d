package machine

import (
	"time"

	"golang.org/x/time/rate"

	"github.com/wakeq/wakeq/internal/table"
)

// limiters are the rate limiters in use, and who waits for them.
type limiters struct {
	pace      *line // of Config.Pace, or nil; no group stands in it
	lines     table.Table[*rate.Limiter, *line]
	waitedFor int // how many of those have a group standing in them
}

// A line is the groups that wait for one limiter. Only the first of them may be unblocked.
type line struct {
	bucket      *bucket
	users       int // tracked groups that have this limiter
	first, last *limits

	readAt   Time  // of the last reading
	dry      bool  // which found no token
	expected Time  // and that there would be one then
	spare    bool  // the limiter has been full and has two tokens still, so a group may pass the line
	alarm    alarm // for the next reading, while it is dry and someone waits
}

// A limit can change at any time, so one that is waited for is read at least every
// maxReadingGap, or every readingGapEach for each such limiter if that is longer.
const (
	maxReadingGap  = time.Second
	readingGapEach = time.Millisecond
)

func newLimiters(pace *rate.Limiter, epoch time.Time) limiters {
	l := limiters{lines: table.New[*rate.Limiter, *line]()}
	if pace != nil {
		l.pace = &line{bucket: newBucket(pace, epoch)}
	}
	return l
}

func (m *Machine[K]) lineFor(limiter *rate.Limiter) *line {
	_, c := m.lines.Put(limiter)
	switch {
	case c.Val != nil:
	case limiter == m.cfg.Pace:
		c.Val = &line{bucket: m.pace.bucket} // so that a hand-out takes one token for both
	default:
		c.Val = &line{bucket: newBucket(limiter, m.cfg.Epoch)}
	}
	c.Val.users++
	return c.Val
}

func (m *Machine[K]) releaseLine(n *line) {
	if n.users--; n.users == 0 {
		m.lines.Discard(n.bucket.limiter)
	}
}

// busy reports whether a group that wants a token must stand in the line.
func (n *line) busy(now Time) bool {
	return n.first != nil && !n.spare && !n.bucket.unlimited() || n.dry && n.expected > now
}

// waitsForToken puts the group in its line or takes it out, and reports whether its pace
// blocks it. A group that something else blocks wants no token, and holds up nobody.
func (m *Machine[K]) waitsForToken(l *limits, wants bool) bool {
	n := l.line
	if wants && n.first == nil && n.dry && n.readAt != m.now {
		m.readLine(n, false) // nobody has waited since the last reading, so a change has gone unnoticed
	}
	switch {
	case !wants:
		m.leaveLine(l)
	case !l.inLine && n.busy(m.now):
		if l.inLine, l.prev = true, n.last; n.last != nil {
			n.last.next = l
		} else {
			n.first = l
			if m.waitedFor++; n.bucket.contended {
				m.readLine(n, true)
			}
			m.scheduleReading(n)
		}
		n.last = l
	}
	return l.inLine && (n.first != l || n.dry)
}

func (m *Machine[K]) leaveLine(l *limits) {
	if !l.inLine {
		return
	}
	n := l.line
	if l.next != nil {
		l.next.prev = l.prev
	} else {
		n.last = l.prev
	}
	switch {
	case l.prev != nil:
		l.prev.next = l.next
	case l.next != nil:
		n.first = l.next
		m.touch(n.first.group)
	default:
		n.first = nil
		m.waitedFor--
		m.scheduleReading(n)
	}
	l.inLine, l.prev, l.next = false, nil, nil
}

// shortenLine frees a batch of groups from a line whose limiter has tokens to spare.
func (m *Machine[K]) shortenLine(n *line) {
	for i := 0; i < Batch && n.spare && n.first != nil; i++ {
		m.leaveLine(n.first) // which readLine, or the last round, has touched
	}
}

// readLine asks the limiter whether it has a token. With reserve it may ask for one ahead.
func (m *Machine[K]) readLine(n *line, reserve bool) {
	n.expected = n.bucket.nextToken(m.now, reserve)
	n.readAt, n.dry = m.now, n.expected > m.now
	n.spare = n.first != nil && !n.dry && n.bucket.hasSpare(m.now, n.spare)
	m.scheduleReading(n)
	if n.first != nil {
		m.touch(n.first.group)
	}
}

// secure takes a token for the next hand-out, or notes that there is none.
func (m *Machine[K]) secure(n *line) bool {
	ok := n.bucket.secure(m.now)
	if n.readAt, n.dry = m.now, !ok; n.dry {
		n.expected = max(n.bucket.nextToken(m.now, true), m.now+1)
	}
	m.scheduleReading(n)
	return ok
}

func (m *Machine[K]) scheduleReading(n *line) {
	if !n.dry || n.first == nil && n != m.pace {
		m.clearLimitAlarm(&n.alarm)
		return
	}
	gap := max(maxReadingGap, time.Duration(m.waitedFor)*readingGapEach)
	m.setLimitAlarm(&n.alarm, min(n.expected, m.now.Add(gap)), nil, n)
}

// ringLimit acts on the first of the limits' alarms, which is overdue.
func (m *Machine[K]) ringLimit() {
	switch a := m.limitAlarms.first(); {
	case a.group != nil:
		m.clearLimitAlarm(&a.group.alarm)
		a.group.paused = a.group.paused && a.group.pausedUntil > m.now
		m.touch(a.group.group)
	case a.line == m.pace:
		m.pace.dry = false // a worker will find out
		m.scheduleReading(m.pace)
	default:
		m.readLine(a.line, true)
	}
}
