package shadow

import (
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/utils/clock"
)

const (
	// MaxKeys is how many keys a Tracker follows at one time.
	MaxKeys = 100_000
	// sweepEvery is how often a full Tracker may walk its keys to make room.
	sweepEvery = time.Minute
)

// A Config says which two queues a Tracker compares.
type Config struct {
	Name string
	// FIFO means client-go's queue, where a key's timer outlives events. On the priority queue it goes at each hand-out.
	FIFO bool
	// Kit compares that with the kit, and not with package workqueue.
	Kit bool
	// Shares says that the kit has settings which stock lacks.
	Shares bool

	Workers   int // or 0 if that is not known
	SlowAfter time.Duration
	Clock     clock.PassiveClock // nil is the real one
}

// A Tracker is told of each request before the stock queue has it, and of each run. It never calls
// the queue, so the queue may call it. A nil one ignores all that it is told.
type Tracker[K comparable] struct {
	cfg   Config
	epoch time.Time

	mu        sync.Mutex
	keys      map[K]*record // nil after ShutDown
	nextSweep instant
	names     []string // the timers', which the kit keeps to a few dozen
	backoff   backoff
	summary   Summary
	losses    losses[K]
	crowding  crowding[K]

	// A run that needs no retry cancels the pending one. In place of client-go's queue it does so only given Shares or a poll.
	cancelsRetries bool
}

// New returns the Tracker of a queue that has just been made.
func New[K comparable](cfg Config) *Tracker[K] {
	if cfg.Clock == nil {
		cfg.Clock = clock.RealClock{}
	}
	return &Tracker[K]{
		cfg: cfg, epoch: cfg.Clock.Now(), keys: map[K]*record{}, names: slices.Clone(builtIn[:]), summary: Summary{Config: cfg},
		crowding:       crowding[K]{workers: cfg.Workers, after: cfg.SlowAfter, running: map[K]instant{}},
		cancelsRetries: !cfg.FIFO || cfg.Shares,
	}
}

// ShutDown ends the watch. The counts stay, and the keys' memory is given back.
func (t *Tracker[K]) ShutDown() {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.catchUp()
	t.keys, t.summary.ShutDown = nil, true
}

// IsShutDown reports whether ShutDown has been called.
func (t *Tracker[K]) IsShutDown() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.summary.ShutDown
}

// Summary returns the counts as of now, or as of ShutDown. It walks every key.
func (t *Tracker[K]) Summary() Summary {
	t.mu.Lock()
	t.catchUp()
	s, lost, crowded := t.summary, t.losses, t.crowding.snapshot(t.summary.Watched)
	t.mu.Unlock()
	s.Crowding = crowded.summary(s.Watched)
	lost.fill(&s, t.epoch)
	return s
}

// catchUp brings every key up to date.
func (t *Tracker[K]) catchUp() {
	if t.keys == nil {
		return
	}
	now, waiting := t.cfg.Clock.Since(t.epoch), never
	t.summary.Watched, t.summary.Dropped = now, 0
	for key, r := range t.keys {
		t.advance(key, r, now)
		waiting = min(waiting, r.waitingSince())
		t.summary.Dropped += r.dropped(now)
	}
	t.crowding.waited(waiting)
}

// update brings key's record up to date, and lets change alter it.
func (t *Tracker[K]) update(key K, change func(r *record, now instant)) {
	if t == nil || key != key { //nolint:gocritic,staticcheck // NaN: no map could find it again.
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.keys == nil {
		return
	}
	now, r := t.cfg.Clock.Since(t.epoch), t.keys[key]
	if r == nil {
		if !t.makeRoom(now) {
			t.summary.Skipped++
			return
		}
		r = &record{stockAt: never, dueSince: never}
		t.keys[key] = r
	}
	t.advance(key, r, now)
	change(r, now)
	if r.quiet() && len(r.timers) == 0 && r.failures == 0 {
		delete(t.keys, key)
	}
}

// makeRoom reports whether another key can be followed. When there is none, it forgets once a minute
// the keys that only wait for a late run, which stay for ever if they have been deleted.
func (t *Tracker[K]) makeRoom(now instant) bool {
	if len(t.keys) >= MaxKeys && now >= t.nextSweep {
		t.nextSweep = later(now, sweepEvery)
		t.catchUp()
		maps.DeleteFunc(t.keys, func(_ K, r *record) bool { return r.quiet() })
	}
	return len(t.keys) < MaxKeys
}

// nameOf returns the number that stands for a timer's name, which keeps a timer to 16 bytes.
func (t *Tracker[K]) nameOf(text string) name {
	i := slices.Index(t.names, text)
	if i < 0 {
		i, t.names = len(t.names), append(t.names, text)
	}
	return name(i)
}
