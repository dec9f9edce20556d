package model

import (
	"slices"
	"time"

	"golang.org/x/time/rate"
)

// A Pace describes a rate.Limiter. The zero value is none.
type Pace struct {
	Name   string // is the same for all users of one limiter
	Shared bool   // it has more than one
	Every  time.Duration
	Burst  int
}

// A bucket is a limiter's tokens, counted in floating point as package rate does, to round as it does.
type bucket struct {
	name        string
	shared      bool
	limit       rate.Limit
	burst       float64
	tokens      float64
	last        time.Duration
	unseenUntil time.Duration // by when the queue must have noticed the last change
	changed     bool

	// When a token is expected, by the readings that the queue may have made since a group's last hand-out.
	// Each rounds in its own way, so the token may come just before or after.
	soonest, latest time.Duration

	rotations   rotations // among the groups that have it
	forgottenIn int       // the sweep in which that was last forgotten

	// When groups contest a limiter, the rules say who may not start and that somebody
	// must, but not just when the queue reads it for whom. That is so once one
	// that is also the queue's has run dry, and once any has been changed.
	contested bool
	// After a step back its tokens depend on those readings too, and the model takes the queue's word.
	lost bool
}

func newBucket(p Pace) *bucket {
	return &bucket{
		name: p.Name, shared: p.Shared, limit: rate.Every(p.Every), burst: float64(p.Burst), tokens: float64(p.Burst), last: -Never, soonest: -Never, latest: -Never,
	}
}

// bucketOf returns a place in m.buckets. A group that has no Pace gets one that is never dry.
func (m *Model) bucketOf(p Pace) int {
	i := slices.IndexFunc(m.buckets, func(b *bucket) bool { return b.name == p.Name })
	if i < 0 {
		i, m.buckets = len(m.buckets), append(m.buckets, newBucket(p))
	}
	return i
}

func (m *Model) groupsArePaced() bool {
	return slices.ContainsFunc(m.groups, func(g *group) bool { return m.buckets[g.bucket].name != "" })
}

func (b *bucket) at(now time.Duration) float64 {
	return min(b.tokens+float64(since(now, b.last).Seconds()*float64(b.limit)), b.burst)
}

// has reports whether there is a token, or will be within a nanosecond.
func (b *bucket) has(now time.Duration) bool {
	return b.limit == rate.Inf || (1-b.at(now))/float64(b.limit)*float64(time.Second) < 1
}

// when returns when it will have so many tokens.
func (b *bucket) when(now time.Duration, tokens float64) time.Duration {
	if b.limit == rate.Inf {
		return now
	}
	if wait := max(tokens-b.at(now), 0) / float64(b.limit) * float64(time.Second); wait < float64(Never) {
		return Later(now, time.Duration(wait))
	}
	return Never
}

// misread notes what a reading now would expect, and reports whether an earlier one is wrong by rounding.
func (b *bucket) misread(now time.Duration) bool {
	if b.latest == -Never {
		return false
	}
	if b.has(now) {
		return now < b.latest
	}
	at := b.when(now, 1)
	b.soonest, b.latest = min(b.soonest, at), max(b.latest, at)
	return now >= b.soonest
}

// doubtful reports whether the queue may see no token though there is one.
func (b *bucket) doubtful(now time.Duration) bool {
	return b.name != "" && (b.lost || now < b.latest || b.changed && now < b.unseenUntil)
}

func (b *bucket) take(now time.Duration, tokens float64) {
	if b.limit != rate.Inf {
		b.tokens, b.last = b.at(now)-tokens, now
	}
}

// SetPace is SetLimitAt on the limiter that p names, at the model's time.
func (m *Model) SetPace(p Pace, every time.Duration) {
	b := m.buckets[m.bucketOf(p)]
	b.tokens, b.last, b.limit = b.at(m.now), m.now, rate.Every(every)
	m.unsure = m.unsure || p.Name != m.buckets[0].name || p.Shared
	b.contested, b.changed, b.soonest, b.latest, b.unseenUntil = true, true, -Never, -Never, Later(m.now, time.Second)
}
