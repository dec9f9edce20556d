package debug

import "time"

// A wait counts keys, and has the one that has waited longest.
type wait[K comparable] struct {
	count int
	key   K
	since time.Time // zero if there is none
}

func (w *wait[K]) add(other wait[K]) {
	if other.count > 0 && (w.count == 0 || other.since.Before(w.since)) {
		w.key, w.since = other.key, other.since
	}
	w.count += other.count
}

// A backlog is the Ready keys.
type backlog[K comparable] struct {
	all     wait[K]
	free    wait[K] // those that need only a worker, and the queue's pace
	slow    wait[K] // those that the limit on slow work blocks
	byGroup map[string]groupBacklog[K]
}

type groupBacklog[K comparable] struct {
	wait[K]
	slow    int    // those that the limit on slow work blocks
	blocked string // the limit of the group that keeps the others back, if any
}

// backlog visits the Ready keys, once for each request.
func (s *scan[K]) backlog() *backlog[K] {
	if s.ready != nil {
		return s.ready
	}
	b := &backlog[K]{byGroup: map[string]groupBacklog[K]{}}
	s.ready = b
	if s.stats.Ready == 0 {
		return b
	}
	s.q.Ready(func(key K, since time.Time, group, blocked string) bool {
		one, ofGroup := wait[K]{1, key, s.sinceRegister(since)}, b.byGroup[group]
		b.all.add(one)
		ofGroup.add(one)
		switch blocked = s.blocker(group, blocked); blocked {
		case "":
			b.free.add(one)
		case "slow":
			b.slow.add(one)
			ofGroup.slow++
		case "pause":
		default:
			ofGroup.blocked = blocked
		}
		b.byGroup[group] = ofGroup
		return s.ctx.Err() == nil
	})
	return b
}

// A supply says whether Ready keys lack workers or tokens. A fast limit opens and closes many times during a request,
// and a shared pace is dry whether or not a worker would take its token. So the workers decide, once for each request.
type supply struct {
	sinceSpare time.Duration // since a worker last had nothing to do
	token      time.Time     // the next of Config.Pace, or zero
	dry        bool          // that is yet to come
	paced      bool          // and that pace is what keeps back the keys that nothing else does
}

func (s *scan[K]) readSupply() (p supply) {
	p.sinceSpare = s.q.SinceSpare()
	p.token, _ = s.q.NextTokens("")
	p.dry = p.token.After(s.q.Now())
	// If the next token is also the first since the last run began, no worker could have started another.
	// The margin is for rounding, and for a start that came just before its token was taken.
	const margin = 1.01
	onlyToken := p.dry && p.token.Sub(s.latestStart()).Seconds()*s.q.PaceRate() < margin
	p.paced = !p.token.IsZero() && (p.sinceSpare < rest || onlyToken)
	return p
}

// blocker takes a Ready key's Status.Blocked. If that is empty though a worker is to spare, a limit of the
// key's group has opened only this instant, and blocker names it.
func (s *scan[K]) blocker(group, blocked string) string {
	if blocked != "" || s.sinceSpare >= rest || s.dry {
		return blocked
	}
	limit, ok := s.limits[group]
	if !ok {
		if _, token := s.q.NextTokens(group); !token.IsZero() {
			limit = "group-pace"
		} else if g := s.limited(group); g.Limit > 0 && s.token.IsZero() {
			limit = "group-running"
		}
		s.limits[group] = limit
	}
	return limit
}

// sinceRegister makes a time count from Register, whether or not something else was measuring the queue.
func (s *scan[K]) sinceRegister(t time.Time) time.Time {
	if !t.IsZero() && t.Before(s.since) {
		return s.since
	}
	return t
}
