package bench

import (
	"strconv"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"github.com/wakeq/wakeq/queue"
)

// prioritised gives its events a priority.
type prioritised struct {
	*queue.Queue[string]
	events queue.Trigger[string]
}

func (p prioritised) Add(key string) { p.events.Add(key) }

// everythingOn uses every control on every key, with limits that leave the worker busy.
func everythingOn(options) workQueue[string] {
	q := queue.New(queue.Config[string]{
		Debounce:      queue.Debounce{Quiet: time.Nanosecond},
		Throttle:      queue.Throttle{Every: time.Hour, Burst: 10},
		BackoffEvents: true,
		Jitter:        0.1,
		Pace:          rate.NewLimiter(1e9, 1e9),
		Group:         namespace,
	})
	return prioritised{q, q.Trigger("watch").WithPriority(1)}
}

// BenchmarkFlow is what flow control costs: the cycle with all of it on beside
// client-go's plain one, and a drain as groups and priorities multiply.
func BenchmarkFlow(b *testing.B) {
	queues := []contender[string]{contenders[string]()[0], {name: "wakeq", new: everythingOn}}
	run(b, "EverythingOn", stringKey, queues, func(t *trial[string]) {
		q := t.new(options{})
		defer q.ShutDown()
		cycle(t, q)
	})
	run(b, "EverythingOnFill", stringKey, queues, func(t *trial[string]) {
		q := t.new(options{})
		defer q.ShutDown()
		t.timed(func() {
			t.fill(q, t.keys)
			t.serveAll(q)
		})
	})

	wakeq := []contender[int]{{name: "wakeq"}}
	for _, n := range []int{10, 1000, 100_000} {
		names := make([]string, n)
		for i := range names {
			names[i] = "namespace-" + strconv.Itoa(i)
		}
		run(b, "Groups"+strconv.Itoa(n), intKey, wakeq, func(t *trial[int]) {
			drain(t, queue.New(queue.Config[int]{Group: func(key int) string { return names[key%n] }}))
		})
		run(b, "Priorities"+strconv.Itoa(n), intKey, wakeq, func(t *trial[int]) {
			q := queue.New(queue.Config[int]{})
			watch := q.Trigger("watch")
			for _, key := range t.keys {
				watch.WithPriority(key%n - n/4).Add(key)
			}
			t.timed(func() { t.serveAll(q) })
		})
	}
}
