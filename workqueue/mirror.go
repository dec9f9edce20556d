package workqueue

import (
	"time"

	upstream "k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"

	"github.com/wakeq/wakeq/queue"
)

// A mirror is a sink that acts out each change on a client-go queue, with tokens for keys.
// A due key has no token of its own: there are just as many tokens as due keys.
type mirror struct {
	queue   *Typed[token]
	retries TypedDelayingInterface[token]
	clock   mirrorClock

	made    token
	running map[time.Duration][]token // by the start of the run
}

type token uint64

func newMirror(name string, tells queue.Clock) *mirror {
	m := &mirror{clock: mirrorClock{tells: tells, ticks: make(ticker, 1)}, running: map[time.Duration][]token{}}
	m.queue = upstream.NewTypedWithConfig(TypedQueueConfig[token]{Name: name, Clock: &m.clock})
	m.retries = newRetryCounter(name, nil)
	return m
}

func (m *mirror) Due(int) {
	m.made++
	m.clock.now = whenDue
	m.queue.Add(m.made)
}

func (m *mirror) Started(_ int, waited, start time.Duration) {
	if m.queue.Len() > 0 { // or a metric's panic has cost a token, and Get would block
		m.clock.now, m.clock.waited = m.clock.tells.Now(), waited
		t, _ := m.queue.Get()
		m.running[start] = append(m.running[start], t)
	}
}

func (m *mirror) Ended(_, start time.Duration) {
	if tokens := m.running[start]; len(tokens) > 0 {
		if m.running[start] = tokens[1:]; len(tokens) == 1 {
			delete(m.running, start)
		}
		m.queue.Done(tokens[0])
	}
}

// Retracted passes off the key as a run of no length, after no wait: only Get
// lowers client-go's depth.
func (m *mirror) Retracted(int) {
	const start = -1 << 63 // of no real run
	m.Started(0, 0, start)
	m.Ended(0, start)
}

func (m *mirror) Delayed()              { m.retries.AddAfter(0, 0) }
func (m *mirror) Retried(time.Duration) { m.Delayed() }
func (*mirror) Raised(_, _ int)         {}

// Unfinished has client-go's goroutine work the gauges out again.
func (m *mirror) Unfinished(_, _ float64) {
	select {
	case m.clock.ticks <- time.Time{}:
	default:
	}
}

func (m *mirror) Close() {
	m.queue.ShutDown()
	m.Unfinished(0, 0) // older client-go's goroutine leaves only at a tick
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
	waited time.Duration
}

func (c *mirrorClock) Now() time.Time { return c.now }

func (c *mirrorClock) Since(t time.Time) time.Duration {
	if t == whenDue { //nolint:staticcheck // the Location is what tells it apart
		return c.waited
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
