package machine

import "time"

// A gate asks whether a key is due. A limit asks whether a due key may start now, and
// this file is the one place that answers.

// A Blocker is a reason why a group's Ready keys may not start.
type Blocker uint8

// The blockers. A group has the first that holds.
const (
	NotBlocked Blocker = iota
	GroupPause
	GroupRunning
	GroupPace
	numBlockers
)

func (b Blocker) String() string {
	return [numBlockers]string{"", "group-pause", "group-running", "group-pace"}[b]
}

// limits are a group's. It has them if there is a Config.GroupLimits, or since it was paused.
type limits struct {
	group   groupID
	blocker Blocker // as of the last settleGroup
	asked   bool    // GroupLimits has been

	paused      bool
	pausedUntil Time
	resumed     Time  // when a pause last ended, or Unread
	alarm       alarm // the end of the pause, or else of the tracking of a group with no keys

	running  int      // the cap, or 0
	rotation rotation // among its own priorities

	line       *line // of its Pace, or nil
	fullAt     Time  // when that would be full, as of the group's last hand-out; or Unread
	inLine     bool
	prev, next *limits // in the line
}

// limited reports whether there is a cap or a pace. l may be nil.
func (l *limits) limited() bool {
	return l != nil && (l.running > 0 || l.line != nil && !l.line.bucket.unlimited())
}

func (s *groups) blocker(g groupID) Blocker {
	if l := s.limitsOf(g); l != nil {
		return l.blocker
	}
	return NotBlocked
}

// Blocked returns the number of Ready keys whose group is blocked.
func (m *Machine[K]) Blocked() int {
	if m.stopped {
		return m.counts[Ready]
	}
	return m.blocked[GroupPause] + m.blocked[GroupRunning] + m.blocked[GroupPace]
}

// unblocked reports whether some Ready key has only Config.Pace to pass.
func (m *Machine[K]) unblocked() bool { return m.counts[Ready] > m.Blocked() && !m.paused }

// CanStart reports whether Choose might find a key, with no further alarm.
func (m *Machine[K]) CanStart() bool { return m.unblocked() && (m.pace == nil || !m.pace.dry) }

// Exhausted reports whether the machine is closed, and every Ready key, if any, is behind a pause.
// If it is Behind, that may be a pause that has ended.
func (m *Machine[K]) Exhausted() bool {
	return m.closed && m.alarms.Len() == 0 && (m.paused || m.stopped || m.counts[Ready] == m.blocked[GroupPause])
}

// Pause stops or resumes the hand-outs.
func (m *Machine[K]) Pause(now Time, paused bool) {
	if m.setTime(now); m.paused && !paused {
		m.resumed = now
	}
	m.paused = paused
}

// Paused reports what Pause was last told.
func (m *Machine[K]) Paused() bool { return m.paused }

// PauseGroup blocks the group until now+d, or ends its pause if d is not positive.
func (m *Machine[K]) PauseGroup(now Time, name string, d time.Duration) {
	if m.setTime(now) {
		m.keepUp()
	}
	l := m.needLimits(m.track(name))
	if l.paused = d > 0; l.paused {
		if l.pausedUntil = now.Add(d); Time(d) == Never {
			l.pausedUntil = Never // also on a clock that has gone back past 0
		}
	}
	m.touch(l.group)
}

func (s *groups) needLimits(g groupID) *limits {
	l := s.limitsOf(g)
	if l != nil {
		return l
	}
	if n := len(s.spareLimits) - 1; n >= 0 {
		l, s.spareLimits = s.spareLimits[n], s.spareLimits[:n]
	} else {
		l = new(limits)
	}
	*l = limits{group: g, fullAt: Unread, resumed: Unread}
	*s.limits.Reserve(g.slot()) = l
	return l
}

// maxSpares is how many limits are kept for reuse, as groups come and go with their keys.
const maxSpares = 64

func (m *Machine[K]) dropLimits(l *limits) {
	m.clearLimitAlarm(&l.alarm)
	if l.line != nil {
		m.releaseLine(l.line)
	}
	*m.limits.At(l.group.slot()) = nil
	if l.line = nil; len(m.spareLimits) < maxSpares {
		m.spareLimits = append(m.spareLimits, l)
	}
}

// askLimits calls Config.GroupLimits, unless it has for this group. After a panic the group has none.
func (m *Machine[K]) askLimits(g groupID) {
	l := m.needLimits(g)
	if l.asked {
		return
	}
	l.asked = true
	m.touch(g)
	running, pace := m.cfg.GroupLimits(m.name(g))
	if l.running = max(running, 0); pace != nil {
		l.line = m.lineFor(pace)
	}
}

// applyLimits works out what blocks a group, and takes its lanes out of the levels or puts them back.
func (m *Machine[K]) applyLimits(l *limits, g *group) {
	b := NotBlocked
	switch {
	case l.paused:
		b = GroupPause
		m.setLimitAlarm(&l.alarm, l.pausedUntil, l, nil)
	case l.running > 0 && int(g.running) >= l.running:
		b = GroupRunning
	}
	if l.line != nil && m.waitsForToken(l, b == NotBlocked && g.ready > 0) {
		b = GroupPace
	}
	if !l.paused && (g.ready > 0 || g.running > 0) {
		m.clearLimitAlarm(&l.alarm)
	}
	was := l.blocker
	if l.blocker = b; was == GroupPause && b != GroupPause {
		l.resumed = m.now
	}
	if m.cfg.Group == nil && m.name(l.group) == "" {
		m.stopped, m.resumed = l.paused, max(m.resumed, l.resumed)
	}
	m.blocked[was] -= int(g.ready)
	m.blocked[b] += int(g.ready)
	m.blocked[NotBlocked] = 0
	if (was == NotBlocked) == (b == NotBlocked) {
		return
	}
	for link := range m.lanesOf(l.group).all {
		if b == NotBlocked {
			m.joinLevel(link)
		} else {
			m.leaveLevel(link)
		}
	}
}

// outlives reports whether a group with no keys must still be tracked, and sets the alarm for when it need not.
func (m *Machine[K]) outlives(l *limits) bool {
	until := l.fullAt
	if n := l.line; n != nil && n.users == 1 && n.bucket.held && n.bucket.limiter != m.cfg.Pace {
		until = max(until, n.bucket.usable) // or the reservation would be forgotten, and the next key make another
	}
	if !l.paused && until > m.now {
		m.setLimitAlarm(&l.alarm, until, l, nil)
		return true
	}
	return l.paused
}

// charge takes the tokens for a hand-out of the group's, and reports whether it has. If not,
// the group is blocked by the next Sort, or else the queue waits for Config.Pace.
func (m *Machine[K]) charge(g groupID) bool {
	l, resumed := m.limitsOf(g), m.resumed
	if l != nil {
		resumed = max(resumed, l.resumed)
	}
	if m.pace != nil {
		m.pace.bucket.dropBefore(resumed, m.now)
	}
	var own *line
	if l != nil && l.line != nil {
		own = l.line
		own.bucket.dropBefore(resumed, m.now)
		if m.pace != nil && m.pace.bucket == own.bucket && !m.secure(m.pace) {
			return false // every group waits for this token, so this one keeps its turn
		}
		if m.readLine(own, true); m.waitsForToken(l, true) {
			m.touch(g)
			return false
		}
	}
	if m.pace != nil && !m.secure(m.pace) {
		return false
	}
	if own != nil && !m.secure(own) {
		m.touch(g)
		return false
	}
	return true
}

// spend uses up the tokens that charge has taken, as the run starts.
func (m *Machine[K]) spend(g groupID) {
	if m.pace != nil {
		m.pace.bucket.spend()
	}
	if l := m.limitsOf(g); l != nil && l.line != nil {
		l.line.bucket.spend()
		m.leaveLine(l)
		m.readLine(l.line, l.line.first != nil)
		m.shortenLine(l.line)
		l.fullAt = l.line.bucket.fullAt(m.now)
	}
}
