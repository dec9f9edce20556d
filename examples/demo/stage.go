package main

import (
	"context"
	"strings"
	"testing/synctest"
	"time"

	clientgo "k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"github.com/wakeq/wakeq/queue"
)

type workQueue = clientgo.TypedRateLimitingInterface[string]

// A contender is a queue with its default limiter. Only wakeq has a use for the Config.
type contender struct {
	name  string
	build func(queue.Config[string]) workQueue
}

var contenders = []contender{
	{"client-go", func(queue.Config[string]) workQueue {
		return clientgo.NewTypedRateLimitingQueue(clientgo.DefaultTypedControllerRateLimiter[string]())
	}},
	{"controller-runtime", func(queue.Config[string]) workQueue { return priorityqueue.New[string]("") }},
	{"wakeq", func(c queue.Config[string]) workQueue { return queue.New(c) }},
}

// A story uses a queue, and returns a few lines on what came of it.
type story struct {
	label  string
	config queue.Config[string]
	play   func(*stage) []string
}

func (s story) playOn(who contender) []string {
	q := who.build(s.config)
	defer q.ShutDown()
	native, _ := q.(*queue.Queue[string])
	return s.play(&stage{workQueue: q, wakeq: native, start: time.Now()})
}

// key is the object that the stories are about.
const key = "default/app"

// A stage is one queue with one worker.
type stage struct {
	workQueue
	wakeq *queue.Queue[string] // nil for the other two
	start time.Time
	runs  []run // of key
}

// A run is a hand-out. The other two queues tell only its Key.
type run struct {
	queue.Work[string]
	at time.Duration
}

func (s *stage) now() time.Duration { return time.Since(s.start) }

// until lets time pass, and then lets the worker finish.
func (s *stage) until(t time.Duration) {
	time.Sleep(t - s.now())
	synctest.Wait()
}

// work starts the worker, which treats an error as a controller does.
func (s *stage) work(reconcile func(run) error) {
	serve := func(_ context.Context, w queue.Work[string]) error {
		r := run{w, s.now()}
		if w.Key == key {
			s.runs = append(s.runs, r)
		}
		return reconcile(r)
	}
	if s.wakeq != nil {
		go s.wakeq.Run(context.Background(), 1, serve)
		return
	}
	go func() {
		for k, shutdown := s.Get(); !shutdown; k, shutdown = s.Get() {
			if serve(context.Background(), queue.Work[string]{Key: k}) != nil {
				s.AddRateLimited(k)
			} else {
				s.Forget(k)
			}
			s.Done(k)
		}
	}()
}

func succeed(run) error { return nil }

// event is a change of the object, which its informer reports after d.
func (s *stage) event(d time.Duration) { time.AfterFunc(d, func() { s.Add(key) }) }

// after sets a deadline. Only wakeq can be told what it is for.
func (s *stage) after(purpose string, d time.Duration) {
	if s.wakeq != nil {
		s.wakeq.Trigger(purpose).After(key, d, queue.Earliest)
	} else {
		s.AddAfter(key, d)
	}
}

// every asks for a run at each multiple of period. The other two queues have no
// periodic timer, so there it sets only the next.
func (s *stage) every(purpose string, period time.Duration) {
	if s.wakeq != nil {
		s.wakeq.Trigger(purpose).Every(key, period)
	} else {
		s.AddAfter(key, period-s.now()%period)
	}
}

func (s *stage) ranAt(t time.Duration) bool {
	for _, r := range s.runs {
		if r.at == t {
			return true
		}
	}
	return false
}

func (s *stage) runTimes() string {
	times := make([]string, len(s.runs))
	for i, r := range s.runs {
		times[i] = short(r.at)
	}
	return strings.Join(times, " ")
}

// short writes 5m0s as 5m, and 24h0m0s as 24h.
func short(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}
