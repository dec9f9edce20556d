package queue_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"k8s.io/client-go/util/workqueue"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/wakeq/wakeq/queue"
)

// The rules of the state machine are tested in package fuzz, against a model and as
// stories. The tests here are of what this package adds: clocks, blocking and faults.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var _ workqueue.TypedRateLimitingInterface[string] = (*queue.Queue[string])(nil)

var errFailed = errors.New("failed")

type config = queue.Config[string]

func onFakeClock[K comparable](cfg queue.Config[K]) (*queue.Queue[K], *clocktesting.FakeClock) {
	clock := clocktesting.NewFakeClock(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))
	cfg.Clock = clock
	return queue.New(cfg), clock
}

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s = %v, want %v", what, got, want)
	}
}

// take hands out a key that must be Ready.
func take[K comparable](t *testing.T, q *queue.Queue[K]) queue.Work[K] {
	t.Helper()
	if q.Len() == 0 {
		t.Fatal("no key is Ready")
	}
	w, err := q.Next(context.Background())
	want(t, "Next's error", err, nil)
	return w
}

func wantPanic(t *testing.T, text string, call func()) {
	t.Helper()
	defer func() {
		t.Helper()
		if got := fmt.Sprint(recover()); !strings.Contains(got, text) {
			t.Fatalf("panic %q, want one that says %q", got, text)
		}
	}()
	call()
}

func tenant(key string) string { return key[:strings.IndexByte(key, '/')] }

// A worker is one call of Next on a goroutine of its own.
type worker struct {
	cancel context.CancelFunc
	result chan string // the key or the error
}

func startWorker(q *queue.Queue[string]) worker {
	ctx, cancel := context.WithCancel(context.Background())
	w := worker{cancel, make(chan string, 1)}
	go func() {
		if work, err := q.Next(ctx); err != nil {
			w.result <- err.Error()
		} else {
			w.result <- work.Key
		}
	}()
	return w
}

const blocked = "still blocked"

func (w worker) poll() string {
	select {
	case r := <-w.result:
		return r
	default:
		return blocked
	}
}
