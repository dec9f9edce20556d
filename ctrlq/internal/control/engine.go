package control

import (
	"time"

	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"github.com/wakeq/wakeq/internal/hook"
	"github.com/wakeq/wakeq/internal/shadow"
	"github.com/wakeq/wakeq/queue"
)

// An engine is the queue that has a Controller's keys. The methods that take a record are called
// with the Controller's lock, and the others with or without it. None takes it.
type engine[K comparable] interface {
	Open(name string)
	Close()
	Due() int
	// Facts are the zero value on the stock queue, which tells none.
	Facts(key K) hook.Facts

	// Next blocks until it can hand out a key, and reports false after shutdown.
	Next() (queue.Work[K], bool)
	// Begin follows it, and reports false for a run that wakeq would not have made.
	Begin(r *record[K]) (needed bool)
	// Plan makes one of a run's calls. r is nil if that run has ended.
	Plan(r *record[K], w *queue.Work[K], c call)
	// End applies the run's Result and ends it. For a key whose object has gone, it reports whether another run is to come.
	End(r *record[K]) (more bool)

	// Event runs key. One that is urgent passes every gate.
	Event(key K, t *trigger[K], priority int, urgent bool)
	// Delay makes a handler's add that has a delay or a rate limit, and returns the trigger that has got it.
	Delay(r *record[K], s *Source[K], o priorityqueue.AddOpts) *trigger[K]
	// Afresh clears key's failure count for an edit.
	Afresh(key K)
	// Drop takes away what the key's runs have asked for. With always, or if there was any, an event on t
	// takes its place. It reports whether that was so.
	Drop(r *record[K], t *trigger[K], priority int, always bool) (fired bool)

	// Postpone runs key for an echo after d, unless Retract comes first. With no delay it
	// keeps a running key its place, while the fate of an event is open.
	Postpone(key K, d time.Duration, priority int)
	Retract(key K)
}

// A call is one of a Run's methods that plan a later run.
type call struct {
	shadow.Call
	policy queue.Policy
}
