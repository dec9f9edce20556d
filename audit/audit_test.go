package audit_test

import (
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
	"k8s.io/client-go/util/workqueue"
	testingclock "k8s.io/utils/clock/testing"

	"github.com/wakeq/wakeq/audit"
	"github.com/wakeq/wakeq/internal/heaptest"
	"github.com/wakeq/wakeq/internal/shadow"
	"github.com/wakeq/wakeq/queue"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var midnight = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func everySecond[K comparable]() workqueue.TypedRateLimiter[K] {
	return workqueue.NewTypedItemExponentialFailureRateLimiter[K](time.Second, time.Second)
}

func summaries(r *audit.Report) []shadow.Summary { return (*shadow.Set)(r).Summaries() }

func wantIn(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("no %q in:\n%s", phrase, text)
		}
	}
}

// tracked returns a report of one queue of which the test makes up the calls.
func tracked[K comparable](cfg shadow.Config) (*audit.Report, *shadow.Tracker[K], *testingclock.FakeClock) {
	report, clock := new(audit.Report), testingclock.NewFakeClock(midnight)
	cfg.Clock = clock
	tracker := shadow.New[K](cfg)
	(*shadow.Set)(report).Add(tracker)
	return report, tracker, clock
}

var ofKit, ofClientGo = shadow.Config{Kit: true}, shadow.Config{FIFO: true}

// loseIn makes key lose a deadline that is d away, under the kit.
func loseIn[K comparable](tracker *shadow.Tracker[K], key K, d time.Duration) {
	tracker.Delay(key, "Secret", d, false)
	tracker.Add(key)
	tracker.Started(key)
	tracker.Returned(key, shadow.Ending{})
}

func TestKeysAndNamesAreServedAsText(t *testing.T) {
	report, tracker, clock := tracked[string](shadow.Config{Name: "<b>\napps", Kit: true})
	loseIn(tracker, "<script>\tx\n\x1b[2J", time.Minute)
	loseIn(tracker, strings.Repeat("k", 1<<20), time.Minute)
	clock.Step(time.Hour)

	server := httptest.NewServer(report)
	defer server.Close()
	response, err := server.Client().Get(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK || string(body) != report.String() || len(body) > 4096 {
		t.Fatalf("status %d, %d bytes, error %v", response.StatusCode, len(body), err)
	}
	if h := response.Header; h.Get("Content-Type") != "text/plain; charset=utf-8" || h.Get("X-Content-Type-Options") != "nosniff" {
		t.Errorf("a browser might take this for a page: %v", h)
	}
	wantIn(t, string(body), `Queue "<b>\napps"`, `"<script>\tx\n\x1b[2J"`, "none in 59m0s")
}

func TestAReportOfNoQueueSaysWhy(t *testing.T) {
	wantIn(t, new(audit.Report).String(), "No queue is being audited yet")
}

func TestADroppedDeadlineIsLostOnlyWhenItsTimeComes(t *testing.T) {
	report, tracker, clock := tracked[string](ofKit)
	loseIn(tracker, "a", time.Hour)
	loseIn(tracker, "never", math.MaxInt64)
	clock.Step(time.Hour - 1)
	wantIn(t, report.String(), "the swap gains nothing here", "Dropped, and not yet due: 1 deadline.")
	clock.Step(1)
	wantIn(t, report.String(), "kept 1 lost deadline, and made 1 more run.")

	tracker.ShutDown()
	clock.Step(time.Hour)
	loseIn(tracker, "b", time.Second)
	wantIn(t, report.String(), "Watched for 1h0m0s and 2 runs, until it shut down.", "kept 1 lost deadline", "none in 0s")
}

func TestExamplesAreTheFiveMostRecentKeys(t *testing.T) {
	report, tracker, clock := tracked[int](ofKit)
	for key := range 50 {
		loseIn(tracker, key, time.Duration(key+1)*time.Second)
	}
	clock.Step(time.Minute)
	for range 10 {
		loseIn(tracker, 7, time.Second)
		clock.Step(time.Minute)
	}
	var keys []string
	for _, e := range summaries(report)[0].Lost[shadow.ByEmptyResult].Examples {
		keys = append(keys, e.Key)
	}
	if got := fmt.Sprint(keys); got != "[7 49 48 47 46]" {
		t.Errorf("the examples are %s", got)
	}
}

// A request is as large as the kit's key.
type request struct {
	_  string
	id [2]int
}

func TestMemoryIsBoundedAndTheReportSaysWhenKeysAreLeftOut(t *testing.T) {
	const keys = shadow.MaxKeys + 20_000
	type limiter = shadow.Limiter[request]
	// Each key is left with a deadline, and with the retry of a run that has failed.
	for name, c := range map[string]struct {
		cfg  shadow.Config
		fail func(limiter, request)
	}{
		"client-go": {ofClientGo, func(l limiter, key request) {
			l.Tracker.AddAfter(key, time.Minute)
			l.Tracker.Started(key)
			l.When(key)
			l.Tracker.Done(key)
		}},
		"the kit": {ofKit, func(l limiter, key request) {
			l.Tracker.Started(key)
			l.Tracker.Returned(key, shadow.Ending{After: time.Minute, StockAfter: time.Minute})
			l.Tracker.Add(key)
			l.Tracker.Started(key)
			l.Tracker.Returned(key, shadow.Ending{Failed: true, Retry: true})
			l.When(key)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			before := heaptest.Live()
			wantAtMost := func(when string, megabytes int64) {
				t.Helper()
				used := heaptest.Live() - before
				t.Logf("%s: %d bytes", when, used)
				if used > megabytes*1e6 {
					t.Errorf("that is over %d MB", megabytes)
				}
			}
			report, tracker, clock := tracked[request](c.cfg)
			l := limiter{TypedRateLimiter: stateless{}, Tracker: tracker}
			succeed := func(key request) {
				tracker.Started(key)
				if c.cfg.Kit {
					tracker.Returned(key, shadow.Ending{})
				} else {
					tracker.Forget(key)
					tracker.Done(key)
				}
			}
			each := func(round int, do func(request)) {
				for i := range keys {
					do(request{id: [2]int{round, i}})
				}
			}
			each(0, func(key request) {
				tracker.Add(key)
				succeed(key)
			})
			wantAtMost("with every key served", 1)

			// The objects of each round are as if deleted: they must not keep the next round's out.
			// Keys that come and go also make a map double, which the documented figure must allow for.
			for round := 1; round <= 3; round++ {
				each(round, func(key request) { c.fail(l, key) })
				clock.Step(time.Second)
				each(round, succeed)
				clock.Step(time.Hour)
				wantIn(t, report.String(), "These counts are partial", fmt.Sprintf("kept %d lost deadlines", round*shadow.MaxKeys))
				wantAtMost("when full", 28)
			}
			tracker.ShutDown()
			wantAtMost("after shutdown", 1)
			runtime.KeepAlive(report)
		})
	}
}

// A stateless limiter adds nothing to the heap.
type stateless struct{}

func (stateless) When(request) time.Duration { return time.Second }
func (stateless) Forget(request)             {}
func (stateless) NumRequeues(request) int    { return 0 }

func TestANaNKeyIsNotFollowed(t *testing.T) {
	report, tracker, _ := tracked[float64](ofClientGo)
	for range shadow.MaxKeys + 1 {
		tracker.Add(math.NaN())
	}
	if s := summaries(report)[0]; s.Skipped > 0 {
		t.Error("it has filled the audit")
	}
}

func TestOnlyRecentQueuesThatHaveShutDownAreKept(t *testing.T) {
	var report audit.Report
	newQueue := func(name string) workqueue.TypedRateLimitingInterface[int] {
		return audit.NewQueue(&report, everySecond[int](), workqueue.TypedRateLimitingQueueConfig[int]{Name: name})
	}
	defer newQueue("living").ShutDown()
	for i := range 100 {
		newQueue(fmt.Sprint(i)).ShutDown()
	}
	if all := summaries(&report); len(all) != 34 || all[0].Name != "living" || all[33].Name != "99" {
		t.Errorf("%d queues, from %q to %q", len(all), all[0].Name, all[len(all)-1].Name)
	}
}

func TestTheQueueCanBePausedOnlyIfTheStockOneCan(t *testing.T) {
	type pausable interface {
		Pause()
		Resume()
	}
	can := func(q workqueue.TypedRateLimitingInterface[int]) bool {
		defer q.ShutDown()
		_, ok := q.(pausable)
		return ok
	}
	var config workqueue.TypedRateLimitingQueueConfig[int]
	stock := can(workqueue.NewTypedRateLimitingQueueWithConfig(everySecond[int](), config))
	if audited := can(audit.NewQueue(new(audit.Report), everySecond[int](), config)); audited != stock {
		t.Errorf("the stock queue: %v; the audited one: %v", stock, audited)
	}
	config.DelayingQueue = struct {
		workqueue.TypedDelayingInterface[int]
	}{queue.New(queue.Config[int]{})}
	if can(audit.NewQueue(new(audit.Report), everySecond[int](), config)) {
		t.Error("it offers a Pause that would do nothing")
	}
}

func TestEveryRunIsCountedWhileTheReportIsRead(t *testing.T) {
	var report audit.Report
	q := audit.NewQueue(&report, everySecond[int](), workqueue.TypedRateLimitingQueueConfig[int]{})
	defer q.ShutDown()
	var wg sync.WaitGroup
	for worker := range 4 {
		wg.Go(func() {
			for i := range 200 {
				q.Add(worker*1000 + i)
				key, _ := q.Get()
				q.AddAfter(key, time.Hour)
				q.Done(key)
				if i%20 == 0 {
					wantIn(t, report.String(), "No deadline was lost")
				}
			}
		})
	}
	wg.Wait()
	wantIn(t, report.String(), "800 runs", "the same number of runs")
}

func TestAMissingArgumentIsNamed(t *testing.T) {
	var config workqueue.TypedRateLimitingQueueConfig[int]
	for want, call := range map[string]func(){
		"report is nil":  func() { audit.NewQueue(nil, everySecond[int](), config) },
		"limiter is nil": func() { audit.NewQueue(new(audit.Report), nil, config) },
	} {
		func() {
			defer func() { wantIn(t, fmt.Sprint(recover()), want) }()
			call()
		}()
	}
}

func BenchmarkRun(b *testing.B) {
	config := workqueue.TypedRateLimitingQueueConfig[int]{}
	for name, q := range map[string]workqueue.TypedRateLimitingInterface[int]{
		"stock":   workqueue.NewTypedRateLimitingQueueWithConfig(everySecond[int](), config),
		"audited": audit.NewQueue(new(audit.Report), everySecond[int](), config),
	} {
		b.Run(name, func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				q.Add(i % 1000)
				key, _ := q.Get()
				q.Forget(key)
				q.Done(key)
			}
		})
		q.ShutDown()
	}
}

func BenchmarkReportOfAFullAudit(b *testing.B) {
	report, tracker, _ := tracked[int](ofKit)
	for key := range shadow.MaxKeys {
		tracker.Delay(key, "Secret", time.Hour, false)
	}
	for b.Loop() {
		_ = report.String()
	}
}
