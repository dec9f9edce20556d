package workqueue

import (
	"time"

	upstream "k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"

	"github.com/wakeq/wakeq/queue"
)

// A mirror is the sink for client-go's global provider, which only client-go's own
// queues can reach. It acts out each transition on one of those, with tokens for
// keys, and tells it the times that wakeq has measured.
//
// A due key has no token of its own: there are just as many tokens as due keys, and
// a hand-out takes the latest, which is still in the processor's cache.
type mirror[K comparable] struct {
	queue   *Typed[token]
	retries TypedDelayingInterface[token]
	clock   mirrorClock

	waiting tokenStack
	running runs[K, token]
	free    tokenStack
	made    token

	nowhere chan struct{}
}

type token int32

func newMirror[K comparable](name string, tells queue.Clock) *mirror[K] {
	m := &mirror[K]{
		clock:   mirrorClock{tells: tells, ticks: make(ticker, 1)},
		nowhere: make(chan struct{}),
	}
	m.queue = upstream.NewTypedWithConfig(TypedQueueConfig[token]{Name: name, Clock: &m.clock, Queue: &m.waiting})

	// This one counts each AddAfter for as long as the queue inside it is not shutting
	// down, which is for ever. So its goroutine can go at once.
	m.retries = upstream.NewTypedDelayingQueueWithConfig(TypedDelayingQueueConfig[token]{Name: name, Queue: void{}})
	m.retries.ShutDown()
	return m
}

func (m *mirror[K]) Due() {
	t := m.made
	if m.free.Len() > 0 {
		t = m.free.Pop()
	} else {
		m.made++
	}
	m.clock.now = whenDue
	m.queue.Add(t)
	if !m.clock.asked {
		// Without a provider, client-go has no use for the time.
		m.clock.asked = true
		close(m.nowhere)
	}
}

// Retracted passes off the key as a run of no length, after no wait: only Get
// lowers client-go's depth.
func (m *mirror[K]) Retracted(at time.Time) {
	if t, ok := m.get(at, 0); ok {
		m.done(t)
	}
}

func (m *mirror[K]) Started(key K, at time.Time, waited time.Duration) {
	if m.running.has(key) {
		return // a callback's panic stopped this hand-out once
	}
	if t, ok := m.get(at, waited); ok {
		m.running.put(key, t)
	}
}

func (m *mirror[K]) Ended(key K, _ time.Duration) {
	if t, ok := m.running.take(key); ok {
		m.done(t)
	}
}

// get never blocks, not even if a metric's panic has cost a token.
func (m *mirror[K]) get(now time.Time, waited time.Duration) (token, bool) {
	if m.waiting.Len() == 0 {
		return 0, false
	}
	m.clock.now, m.clock.waited = now, waited
	t, _ := m.queue.Get()
	return t, true
}

func (m *mirror[K]) done(t token) {
	m.queue.Done(t)
	m.free.Push(t)
}

func (m *mirror[K]) Retried() { m.retries.AddAfter(0, 0) }

func (m *mirror[K]) Tick(now time.Time) {
	select {
	case m.clock.ticks <- now:
	default:
	}
}

func (m *mirror[K]) Unheard() <-chan struct{} { return m.nowhere }

func (m *mirror[K]) Close() {
	m.queue.ShutDown()
	m.Tick(time.Time{}) // older client-go's goroutine leaves only at a tick
}

// A tokenStack is a Queue that is last in, first out.
type tokenStack []token

func (s *tokenStack) Touch(token)  {}
func (s *tokenStack) Push(t token) { *s = append(*s, t) }
func (s *tokenStack) Len() int     { return len(*s) }

func (s *tokenStack) Pop() token {
	last := len(*s) - 1
	t := (*s)[last]
	*s = (*s)[:last]
	return t
}

// whenDue stands for the time at which the key being handed out became due. Its
// Location makes it differ from any time that a clock tells.
var whenDue = time.Time{}.In(time.FixedZone("due", 0))

// A mirrorClock tells client-go what the mirror wants it to record.
type mirrorClock struct {
	clock.RealClock // for the methods that client-go's plain queue does not call

	tells queue.Clock
	ticks ticker

	// Under the queue's lock. client-go's goroutine asks only for the age of runs.
	now    time.Time
	asked  bool
	waited time.Duration
}

func (c *mirrorClock) Now() time.Time {
	c.asked = true
	return c.now
}

func (c *mirrorClock) Since(t time.Time) time.Duration {
	if t == whenDue { //nolint:staticcheck // the Location is what tells it apart
		return c.waited
	}
	if _, isReal := c.tells.(clock.RealClock); isReal {
		return time.Since(t) // half the cost of Now
	}
	return max(c.tells.Now().Sub(t), 0)
}

func (c *mirrorClock) NewTicker(time.Duration) clock.Ticker { return c.ticks }

type ticker chan time.Time

func (t ticker) C() <-chan time.Time { return t }
func (ticker) Stop()                 {}

// void is a queue that drops what it is given, and never shuts down.
type void struct{}

func (void) Add(token)          {}
func (void) Len() int           { return 0 }
func (void) Get() (token, bool) { return 0, true }
func (void) Done(token)         {}
func (void) ShutDown()          {}
func (void) ShutDownWithDrain() {}
func (void) ShuttingDown() bool { return false }
