package fuzz

import (
	"context"
	"flag"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"

	"github.com/wakeq/wakeq/fuzz/internal/model"
	"github.com/wakeq/wakeq/queue"
	"github.com/wakeq/wakeq/ratelimit"
)

var fullSoak = flag.Bool("soak", false, "soak with 1,000,000 keys")

const (
	soakWorkers   = 64
	batchWorkers  = 4 // of those; the others are Run's
	batchSize     = 4
	slowWorkers   = soakWorkers / 8
	soakProducers = 4
	soakDays      = 7
	day           = 24 * time.Hour
	resyncPeriod  = day
	longestRetry  = 5 * time.Minute
	longestHold   = 10 * time.Minute

	longestPause = 5 * time.Minute
	soakGroups   = 1000

	// patience is how long an event or a deadline may wait before it counts as lost.
	patience = time.Hour
)

// The deadlines that an object keeps track of.
const (
	onResync = iota
	onExpiry
	onAfter
)

var deadlineNames = [...]string{onResync: "resync", onExpiry: "expiry", onAfter: "after"}

// An object is what the queue owes one key. Its times count from the start, and 0
// is none. When it is deleted, one with a new key takes its place.
type object struct {
	sync.Mutex // held across each call of the queue for its key
	key        int
	deleted    bool
	running    bool
	slow       bool // its last run was, and its resync keeps it from being Idle
	echoes     int  // how many more of its runs cause an event

	event     time.Duration // the oldest that no run has served
	deadlines [len(deadlineNames)]time.Duration
	retracted time.Duration // when an expiry was last taken away, which a run may just have been given
	failed    time.Duration // when its last run ended, if in failure
	carried   queue.Reason
	succeeded time.Duration // when the last run that did so started
	failures  int           // since then

	heldAt, heldUntil time.Duration
}

// A tenant is what a group's limits allow.
type tenant struct {
	sync.Mutex
	name               string
	running, limit     int
	quota              *rate.Limiter // a twin of the group's Pace, or nil
	pausedAt, resumeAt time.Duration
}

// A soak is a controller with every feature on, in a synctest bubble.
type soak struct {
	q       *queue.Queue[int]
	objects []object
	start   time.Time
	gap     time.Duration // sets the rate of everything: about the time between two runs

	tenants []tenant
	whole   tenant // for the pause of the queue

	change, edit, resync, expiry queue.Trigger[int]

	lostEvents, lostDeadlines, earlyDeadlines, doubleHandOuts, overLimits, earlyAwaits, wrongAnswers atomic.Int64

	batched, earlyFailures, heldResyncs, awaitedByAll atomic.Int64

	runs, events, deadlines, failures, deletions, hotRuns, interrupts, awaits atomic.Int64
	observed, measured                                                        int // hand-outs; the queue's lock guards them

	slowKeysRunning atomic.Int32 // that were known to be slow at their hand-out

	busy      atomic.Int32 // workers
	saturated atomic.Bool  // whether they ever all were

	mu   sync.Mutex
	most queue.Stats // of each count that shows a feature at work
}

func (s *soak) now() time.Duration { return time.Since(s.start) + 1 }

func newSoak(objects []object) *soak {
	s := &soak{objects: objects, start: time.Now(), gap: day / time.Duration(5*len(objects))}
	s.tenants = make([]tenant, min(soakGroups, len(objects)/100))
	quota := func() *rate.Limiter { return rate.NewLimiter(rate.Every(s.gap*time.Duration(len(s.tenants))/4), 8) }
	for i := range s.tenants {
		t := &s.tenants[i]
		if t.name, t.limit = strconv.Itoa(i), i%2*4; i%3 == 0 {
			t.quota = quota()
		}
	}
	s.q = queue.New(queue.Config[int]{
		Limiter:       ratelimit.Exponential[int](10*time.Second, longestRetry, 0.2),
		Policy:        func(key int) queue.Policy { return policy(key%2 == 0) },
		Debounce:      queue.Debounce{Quiet: time.Second},
		Throttle:      queue.Throttle{Every: 5 * time.Minute, Burst: 2},
		BackoffEvents: true,
		Jitter:        1,
		Pace:          rate.NewLimiter(rate.Every(s.gap/4), 2*soakWorkers),
		GatedTimers:   []string{"resync"},
		Interrupts:    []string{"edit"},
		RetryPolicy:   queue.Replace,
		Slow:          queue.Slow{After: s.slowAfter(), Running: slowWorkers},
		Group:         func(key int) string { return s.tenant(key).name },
		GroupLimits: func(group string) queue.Limits {
			i, _ := strconv.Atoi(group)
			l := queue.Limits{Running: s.tenants[i].limit}
			if s.tenants[i].quota != nil {
				l.Pace = quota()
			}
			return l
		},
		Observe: func(t queue.Transition[int]) { s.observed += handOuts(t) },
	})
	s.change, s.resync, s.expiry = s.q.Trigger("change"), s.q.Trigger("resync").WithPriority(-100), s.q.Trigger("expiry")
	s.edit = s.q.Trigger("edit").WithPriority(10)
	return s
}

// slowAfter is such that one run in eight is slow.
func (s *soak) slowAfter() time.Duration { return soakWorkers / 2 * s.gap * 7 / 8 }

func (s *soak) tenant(key int) *tenant { return &s.tenants[key%len(s.tenants)] }

// admit holds a run against the group's pause, cap and quota. A pause may have come just after the hand-out.
func (s *soak) admit(t *tenant) {
	t.Lock()
	defer t.Unlock()
	t.running++
	const rounding = time.Microsecond
	if now := s.now(); t.pausedAt < now && now < t.resumeAt || t.limit > 0 && t.running > t.limit ||
		t.quota != nil && t.quota.Reserve().Delay() > rounding {
		s.overLimits.Add(1)
	}
}

func (t *tenant) release() {
	t.Lock()
	defer t.Unlock()
	t.running--
}

func (s *soak) notePause(t *tenant, d time.Duration, pause func()) {
	t.Lock()
	defer t.Unlock()
	t.pausedAt, t.resumeAt = s.now(), s.now()+d
	pause()
}

// operate pauses a tenant every few minutes, and now and then the queue, and waits for changes to be applied.
func (s *soak) operate(ctx context.Context, wg *sync.WaitGroup) {
	r := rand.New(rand.NewPCG(0, 1))
	time.Sleep(6 * time.Hour)
	wg.Go(func() {
		for at := s.now(); at < soakDays*day; at += day / 2 {
			time.Sleep(at - s.now())
			s.awaitAll(ctx)
		}
	})
	for ; s.now() < soakDays*day; time.Sleep(between(r, 0, 10*time.Minute)) {
		t, d := s.tenant(r.IntN(soakGroups)), between(r, 0, longestPause)
		s.notePause(t, d, func() { s.q.PauseGroup(t.name, d) })
		if d > 0 && !s.listsPause(t, d) {
			s.wrongAnswers.Add(1)
		}
		o := &s.objects[r.IntN(len(s.objects))]
		wg.Go(func() { s.await(ctx, o) })
		if r.IntN(50) == 0 {
			s.notePause(&s.whole, d, s.q.Pause)
			time.Sleep(d)
			s.q.Resume()
		}
	}
}

// listsPause reports whether Groups shows the tenant as paused for d.
func (s *soak) listsPause(t *tenant, d time.Duration) bool {
	for name, g := range s.q.Groups() {
		if name == t.name {
			return g.Blocked == "group-pause" && time.Until(g.PausedUntil) == d
		}
	}
	return false
}

// awaitAll must outlast every event that no run has served yet. If it never returns, shutdown gives it an error.
func (s *soak) awaitAll(ctx context.Context) {
	type change struct {
		key int
		at  time.Duration
	}
	owed := map[*object]change{}
	for i := range s.objects {
		o := &s.objects[i]
		if o.Lock(); o.event != 0 {
			owed[o] = change{o.key, o.event}
		}
		o.Unlock()
	}
	if s.q.AwaitAll(ctx) != nil {
		s.lostEvents.Add(1)
	}
	s.awaitedByAll.Add(int64(len(owed)))
	for o, c := range owed {
		if o.Lock(); o.key == c.key && o.succeeded < c.at {
			s.earlyAwaits.Add(1)
		}
		o.Unlock()
	}
}

func (s *soak) await(ctx context.Context, o *object) {
	o.Lock()
	key, asked := o.key, s.now()
	s.notify(o, 0)
	o.Unlock()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if s.q.Await(ctx, key) != nil {
		s.lostEvents.Add(1)
	}
	o.Lock()
	defer o.Unlock()
	if s.awaits.Add(1); o.key == key && o.succeeded < asked {
		s.earlyAwaits.Add(1)
	}
}

func handOuts(t queue.Transition[int]) int {
	if t.From == queue.Ready && t.To == queue.Running {
		return 1
	}
	return 0
}

func between(r *rand.Rand, from, to time.Duration) time.Duration {
	return from + time.Duration(r.Int64N(int64(to-from)))
}

func (s *soak) notify(o *object, priority int) {
	if s.events.Add(1); o.event == 0 {
		o.event = s.now()
	}
	s.change.WithPriority(priority).Add(o.key)
}

// produce creates its share of the objects, and then disturbs them until the week is over.
func (s *soak) produce(id int) {
	const batch = 8
	r := rand.New(rand.NewPCG(uint64(id), 0))
	for i := id; i < len(s.objects); i += soakProducers {
		o := &s.objects[i]
		o.Lock()
		o.key = i + 1
		s.notify(o, 0)
		o.Unlock()
		if i/soakProducers%batch == 0 {
			time.Sleep(batch * soakProducers * s.gap)
		}
	}
	time.Sleep(6*time.Hour - s.now()) // until all exist
	for storm := day / 2; s.now() < soakDays*day; time.Sleep(between(r, 0, 6*batch*soakProducers*s.gap)) {
		n := batch
		if s.now() > storm {
			n, storm = max(len(s.objects)/50, 8*soakWorkers)/soakProducers, storm+day
		}
		for range n {
			s.disturb(&s.objects[r.IntN(len(s.objects))], r)
		}
		s.watch()
	}
}

func (s *soak) disturb(o *object, r *rand.Rand) {
	o.Lock()
	defer o.Unlock()
	switch n := r.IntN(100); {
	case n < 20:
		o.deleted = true
		s.notify(o, 0)
	case n < 40:
		d := between(r, time.Second, 2*day)
		s.retractExpiry(o)
		o.deadlines[onExpiry] = s.now() + d
		s.expiry.WithPriority(n%3).After(o.key, d, queue.Replace)
	case n < 45:
		s.retractExpiry(o)
		s.expiry.Cancel(o.key)
	case n < 55 && o.event == 0:
		d := between(r, 0, longestHold)
		if tick := o.deadlines[onResync] - s.now(); 0 < tick && tick < 2*longestHold {
			d = tick + time.Minute // as few Holds would otherwise meet a gated timer
		}
		o.heldAt, o.heldUntil = s.now(), s.now()+d
		s.q.Hold(o.key, d)
		s.notify(o, 0)
	case n < 57:
		o.echoes = 5
		s.notify(o, 0)
	case n < 67:
		s.edit.After(o.key, 0, queue.Earliest)
	default:
		s.notify(o, n%4)
	}
}

func (s *soak) retractExpiry(o *object) {
	if at := o.deadlines[onExpiry]; at != 0 && at < s.now()-patience {
		s.lostDeadlines.Add(1)
	}
	o.deadlines[onExpiry], o.retracted = 0, s.now()
}

func (s *soak) watch() {
	now, most := s.q.Stats(), &s.most
	s.mu.Lock()
	defer s.mu.Unlock()
	most.Dirty, most.Blocked, most.Paused = max(most.Dirty, now.Dirty), max(most.Blocked, now.Blocked), most.Paused || now.Paused
	most.Slow, most.SlowRuns = max(most.Slow, now.Slow), max(most.SlowRuns, now.SlowRuns)
	most.OnHold, most.Debounced = max(most.OnHold, now.OnHold), max(most.Debounced, now.Debounced)
	most.Throttled, most.BackingOff = max(most.Throttled, now.Throttled), max(most.BackingOff, now.BackingOff)
}

// account holds a run against what is owed. Time stands still from the hand-out
// until here, but a producer may have come between the two.
func (s *soak) account(o *object, reason queue.Reason) {
	now := s.now()
	switch {
	case o.event == 0:
	case reason.Has("change") && now-o.event <= patience:
		o.event = 0
	case o.event < now:
		s.lostEvents.Add(1)
		o.event = 0
	}
	if o.failed != 0 && now-o.failed > longestRetry && !reason.Has("retry") {
		s.lostDeadlines.Add(1)
	}
	s.accountHold(o, reason)
	if s.q.NumRequeues(o.key) != o.failures { // under Replace each failure counts, but no interrupted run does
		s.wrongAnswers.Add(1)
	}
	for i, at := range o.deadlines {
		name := deadlineNames[i]
		if at == 0 || at > now {
			if reason.Has(name) && !o.carried.Has(name) && (i != onExpiry || o.retracted != now) {
				s.earlyDeadlines.Add(1)
			}
			continue
		}
		if s.deadlines.Add(1); !reason.Has(name) || now-at > patience {
			s.lostDeadlines.Add(1)
		}
		if o.deadlines[i] = 0; i == onResync {
			o.deadlines[i] = model.NextTick(at, resyncPeriod, now)
		}
	}
	o.failed, o.carried = 0, queue.Reason{}
}

// accountHold lets only a timer that is not gated start a run during a Hold.
func (s *soak) accountHold(o *object, reason queue.Reason) {
	if at := o.deadlines[onResync]; o.heldAt < at && at < min(o.heldUntil, s.now()) {
		s.heldResyncs.Add(1)
	}
	if now := s.now(); o.heldAt < now && now < o.heldUntil && !slices.ContainsFunc([]string{"expiry", "after", "edit", "retry"}, reason.Has) {
		s.overLimits.Add(1)
	}
}

// occupy counts a worker as busy until it calls s.busy.Add(-1).
func (s *soak) occupy() {
	if s.busy.Add(1) == soakWorkers {
		s.saturated.Store(true)
	}
}

func (s *soak) workAlone(ctx context.Context, w queue.Work[int]) error {
	s.occupy()
	defer s.busy.Add(-1)
	return s.reconcile(ctx, w)
}

// workInBatches waits for one key, and takes with it those that can start now. They run side by side, as
// the accounts need each run to begin at the time of its hand-out.
func (s *soak) workInBatches(ctx context.Context) {
	serve := func(w queue.Work[int]) { s.q.Finish(w.Key, s.reconcile(s.q.RunContext(ctx, w.Key), w)) }
	for first, err := s.q.Next(ctx); err == nil; first, err = s.q.Next(ctx) {
		s.occupy()
		var others sync.WaitGroup
		for range batchSize - 1 {
			w, ok := s.q.TryNext()
			if !ok {
				break
			}
			s.batched.Add(1)
			others.Go(func() { serve(w) })
		}
		serve(first)
		others.Wait()
		s.busy.Add(-1)
	}
}

func (s *soak) reconcile(ctx context.Context, w queue.Work[int]) error {
	run := s.runs.Add(1)
	if w.Hot {
		s.hotRuns.Add(1)
	}
	r := rand.New(rand.NewPCG(uint64(run), uint64(w.Key)))
	o, start := &s.objects[(w.Key-1)%len(s.objects)], s.now()
	for _, t := range []*tenant{&s.whole, s.tenant(w.Key)} {
		s.admit(t)
		defer t.release()
	}
	if !s.begin(o, w, r) {
		s.q.Remove(w.Key)
		return nil
	}
	if r.IntN(200) == 0 { // as few edits would otherwise meet a run
		s.edit.After(w.Key, 0, queue.Earliest)
	}
	var err error
	select {
	case <-time.After(between(r, 0, soakWorkers/2*s.gap)):
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	o.Lock()
	defer o.Unlock()
	if o.slow {
		s.slowKeysRunning.Add(-1)
	}
	o.slow = s.now()-start >= s.slowAfter()
	if o.running = false; err != nil {
		s.interrupts.Add(1)
		o.carried = w.Reason
		return err
	}
	if r.IntN(20) > 0 {
		o.succeeded, o.failures = start, 0
		return nil
	}
	if s.failures.Add(1); o.failures > 0 && !w.Reason.Has("retry") {
		s.earlyFailures.Add(1)
	}
	if o.failures++; r.IntN(4) == 0 { // as few runs would otherwise come before the retry, where the RetryPolicy matters
		s.edit.After(w.Key, time.Second, queue.Earliest)
	}
	o.failed, o.carried = s.now(), w.Reason
	s.notify(o, 0) // the error, written to the status
	return errFailed
}

// begin reports false if the key's object is gone.
func (s *soak) begin(o *object, w queue.Work[int], r *rand.Rand) bool {
	o.Lock()
	defer o.Unlock()
	if o.key != w.Key {
		return false
	}
	if o.running {
		s.doubleHandOuts.Add(1)
	}
	s.account(o, w.Reason)
	if o.deleted {
		s.deletions.Add(1)
		o.key, o.deleted, o.event, o.deadlines = o.key+len(s.objects), false, 0, [len(deadlineNames)]time.Duration{}
		o.failures, o.heldUntil, o.slow = 0, 0, false
		s.notify(o, 0)
		return false
	}
	o.running = true
	if o.slow && s.slowKeysRunning.Add(1) > slowWorkers {
		s.overLimits.Add(1)
	}
	if s.resync.Every(o.key, resyncPeriod); o.deadlines[onResync] == 0 {
		o.deadlines[onResync] = s.now() + resyncPeriod // and so it will count as lost, unless it is found here
		for _, t := range s.q.Explain(o.key).Timers {
			if t.Trigger == "resync" {
				o.deadlines[onResync] = min(o.deadlines[onResync], t.When.Sub(s.start)+1)
			}
		}
	}
	if d, at := between(r, time.Second, day), &o.deadlines[onAfter]; r.IntN(10) == 0 {
		if s.q.AddAfter(o.key, d); *at == 0 || o.key%2 == 0 || s.now()+d < *at {
			*at = s.now() + d
		}
	}
	if o.echoes > 0 {
		o.echoes--
		s.notify(o, 0)
	}
	return true
}

// countOverdue counts what no run has come for.
func (s *soak) countOverdue() {
	overdue := func(at time.Duration) bool { return at != 0 && at < s.now()-patience }
	for i := range s.objects {
		o := &s.objects[i]
		if overdue(o.event) {
			s.lostEvents.Add(1)
		}
		if overdue(o.failed) || slices.ContainsFunc(o.deadlines[:], overdue) {
			s.lostDeadlines.Add(1)
		}
	}
}

// checkDrain holds Drain's error against the keys whose last run has failed, or that have an event left.
func (s *soak) checkDrain(t *testing.T, err error) {
	owed := 0
	for i := range s.objects {
		if o := &s.objects[i]; o.failed != 0 || o.event != 0 {
			owed++
		}
	}
	if got, want := formatOutcome(true, err), formatDrain(true, 0, owed); got != want {
		t.Errorf("the outcome of Drain is %s, want %s", got, want)
	}
}

// live runs the week, and returns the bytes in use at the end of each day.
func (s *soak) live(t *testing.T) (heap []int) {
	stop := s.q.Measure(func(m queue.Sample[int]) { s.measured += handOuts(m.Transition) })
	defer stop()
	var wg sync.WaitGroup
	wg.Go(func() { s.q.Run(t.Context(), soakWorkers-batchWorkers, s.workAlone) })
	for range batchWorkers {
		wg.Go(func() { s.workInBatches(t.Context()) })
	}
	wg.Go(func() { s.operate(t.Context(), &wg) })
	for id := range soakProducers {
		wg.Go(func() { s.produce(id) })
	}
	for d := range soakDays {
		time.Sleep(day)
		keys := 0
		for range s.q.All() {
			keys++
		}
		heap = append(heap, heapBytes())
		t.Logf("day %d: %d keys, %d runs so far, a heap of %d bytes", d+1, keys, s.runs.Load(), heap[d])
	}
	time.Sleep(2 * patience)
	err := s.q.Drain(t.Context())
	wg.Wait()
	s.checkDrain(t, err)
	s.countOverdue()
	return heap
}

func TestSoakLosesNothingInAWeek(t *testing.T) {
	keys := max(scaled(5000), 2000)
	if *fullSoak {
		keys = 1_000_000
	}
	objects := make([]object, keys)
	before := heapBytes()
	t.Logf("a heap of %d bytes without the queue", before)
	synctest.Test(t, func(t *testing.T) {
		s := newSoak(objects)
		heap := s.live(t)
		t.Logf("%d runs (%d failed, %d hot, %d interrupted), %d events, %d deadlines, %d keys replaced, %d awaited; at most %s",
			s.runs.Load(), s.failures.Load(), s.hotRuns.Load(), s.interrupts.Load(), s.events.Load(), s.deadlines.Load(), s.deletions.Load(),
			s.awaits.Load(), formatStats(s.most))
		rare := []int64{s.batched.Load(), s.earlyFailures.Load(), s.heldResyncs.Load(), s.awaitedByAll.Load()}
		t.Logf("%d runs from TryNext, %d failures before a retry, %d resyncs during a Hold, %d changes that AwaitAll waited for",
			rare[0], rare[1], rare[2], rare[3])
		faults := []int64{
			s.lostEvents.Load(), s.lostDeadlines.Load(), s.earlyDeadlines.Load(), s.doubleHandOuts.Load(), s.overLimits.Load(),
			s.earlyAwaits.Load(), s.wrongAnswers.Load(),
		}
		t.Logf("%d lost events, %d lost and %d early deadlines, %d double hand-outs, %d runs against a Hold, a pause or a limit, "+
			"%d early Awaits, %d wrong answers of Groups or NumRequeues",
			faults[0], faults[1], faults[2], faults[3], faults[4], faults[5], faults[6])
		if slices.Max(faults) > 0 {
			t.Error("a promise is broken")
		}
		if runs := int(s.runs.Load()); s.observed != runs || s.measured != runs {
			t.Errorf("Observe heard of %d hand-outs, and Measure of %d", s.observed, s.measured)
		}
		if m := s.most; !s.saturated.Load() || min(m.Dirty, m.OnHold, m.Debounced, m.Throttled, m.BackingOff, m.Blocked, m.Slow) == 0 ||
			!m.Paused || min(s.hotRuns.Load(), s.interrupts.Load(), s.awaits.Load(), slices.Min(rare)) == 0 {
			t.Error("a worker or a feature was never at work")
		}
		// Deadlines take two days to reach their steady number.
		if settled, most := heap[2]-before, slices.Max(heap[2:])-before; most > settled+settled/10 {
			t.Errorf("the queue grew from %d bytes to %d", settled, most)
		}
	})
}
