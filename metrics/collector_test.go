package metrics_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"go.uber.org/goleak"
	"golang.org/x/time/rate"

	"github.com/wakeq/wakeq/metrics"
	"github.com/wakeq/wakeq/queue"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// scrape returns what Prometheus would get from the collectors.
func scrape(t *testing.T, collectors ...prometheus.Collector) string {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(collectors...)
	w := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
	if w.Code != http.StatusOK {
		t.Fatal(w.Body)
	}
	return w.Body.String()
}

func wantLines(t *testing.T, text string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if !strings.Contains(text, "\n"+line+"\n") {
			t.Fatalf("no line %s in\n%s", line, text)
		}
	}
}

func measured(t *testing.T, cfg queue.Config[int], test func(*testing.T, *queue.Queue[int], *metrics.Collector)) {
	synctest.Test(t, func(t *testing.T) {
		q := queue.New(cfg)
		defer q.ShutDown()
		test(t, q, metrics.NewCollector("q", q))
	})
}

func serve(q *queue.Queue[int], err error) {
	key, _ := q.Get()
	q.Finish(key, err)
}

func TestEachKeyCountsUnderOneState(t *testing.T) {
	measured(t, queue.Config[int]{}, func(t *testing.T, q *queue.Queue[int], c *metrics.Collector) {
		for key := range 15 {
			q.Add(key)
		}
		q.Get()
		q.Get()
		q.Get()
		q.Add(0)
		for key := 3; key < 7; key++ {
			q.Hold(key, time.Hour)
		}
		for key := range 5 {
			q.AddAfter(100+key, time.Hour)
		}
		wantLines(t, scrape(t, c),
			`wakeq_keys{name="q",state="dirty"} 1`, `wakeq_keys{name="q",state="running"} 2`,
			`wakeq_keys{name="q",state="held"} 4`, `wakeq_keys{name="q",state="waiting"} 5`,
			`wakeq_keys{name="q",state="ready"} 8`)
	})
}

func TestHeldEventsCountUnderTheirGate(t *testing.T) {
	cfg := queue.Config[int]{
		Debounce: queue.Debounce{Quiet: time.Millisecond}, Throttle: queue.Throttle{Every: time.Hour}, BackoffEvents: true,
	}
	measured(t, cfg, func(t *testing.T, q *queue.Queue[int], c *metrics.Collector) {
		for key := range 2 {
			q.Add(key)
			serve(q, nil)
			q.Add(key)
		}
		q.AddRateLimited(10)
		q.Add(10)
		for key := range 3 {
			q.Hold(20+key, time.Hour)
			q.Add(20 + key)
		}
		for key := range 4 {
			q.Add(30 + key)
		}
		wantLines(t, scrape(t, c),
			`wakeq_gated_keys{gate="backoff",name="q"} 1`, `wakeq_gated_keys{gate="throttle",name="q"} 2`,
			`wakeq_gated_keys{gate="hold",name="q"} 3`, `wakeq_gated_keys{gate="debounce",name="q"} 4`)
	})
}

func TestARunCountsUnderEachTriggerOfItsReason(t *testing.T) {
	measured(t, queue.Config[int]{}, func(t *testing.T, q *queue.Queue[int], c *metrics.Collector) {
		q.Add(1)
		serve(q, nil)
		q.Add(1)
		q.Trigger("secrets").Add(1)
		serve(q, errors.New("failed"))
		serve(q, nil) // the retry carries the failed run's reason
		wantLines(t, scrape(t, c),
			`wakeq_runs_total{name="q",trigger="add"} 3`, `wakeq_runs_total{name="q",trigger="secrets"} 2`,
			`wakeq_runs_total{name="q",trigger="retry"} 1`, `wakeq_runs_total{name="q",trigger="after"} 0`)
	})
}

func TestThousandsOfReasonsMakeOneSeriesForEachTrigger(t *testing.T) {
	measured(t, queue.Config[int]{}, func(t *testing.T, q *queue.Queue[int], c *metrics.Collector) {
		const triggers = 11
		for key := 1; key < 1<<triggers; key++ {
			for i := range triggers {
				if key>>i&1 == 1 {
					q.Trigger(fmt.Sprint(i)).Add(key)
				}
			}
			serve(q, nil)
		}
		text := scrape(t, c)
		wantLines(t, text, `wakeq_runs_total{name="q",trigger="0"} 1024`, `wakeq_runs_total{name="q",trigger="10"} 1024`)
		if n := strings.Count(text, "\nwakeq_runs_total"); n != triggers+3 {
			t.Errorf("got %d series", n)
		}
	})
}

func TestLatenessIsFromTheDeadlineToTheRunAndNotForEvents(t *testing.T) {
	measured(t, queue.Config[int]{}, func(t *testing.T, q *queue.Queue[int], c *metrics.Collector) {
		q.Add(1)
		q.Add(2)
		q.AddAfter(2, time.Minute)
		time.Sleep(time.Minute + 20*time.Second)
		serve(q, nil)
		serve(q, nil)
		wantLines(t, scrape(t, c),
			`wakeq_deadline_lateness_seconds_count{name="q"} 1`, `wakeq_deadline_lateness_seconds_sum{name="q"} 20`,
			`wakeq_deadline_lateness_seconds_bucket{name="q",le="10"} 0`, `wakeq_deadline_lateness_seconds_bucket{name="q",le="30"} 1`)
	})
}

func byHundreds(key int) string { return fmt.Sprint("tenant-", key/100) }

func TestEachBlockedKeyCountsUnderOneCause(t *testing.T) {
	cfg := queue.Config[int]{Group: byHundreds, GroupLimits: func(group string) queue.Limits {
		return map[string]queue.Limits{"tenant-1": {Running: 1}, "tenant-2": {Pace: rate.NewLimiter(rate.Every(time.Hour), 1)}}[group]
	}}
	measured(t, cfg, func(t *testing.T, q *queue.Queue[int], c *metrics.Collector) {
		wantBlocked := func(paused, pause, groupPause, running, pace int) {
			t.Helper()
			const line = `wakeq_blocked_keys{cause="%s",name="q"} %d`
			text := scrape(t, c)
			wantLines(t, text, fmt.Sprint(`wakeq_paused{name="q"} `, paused),
				fmt.Sprintf(line, "pause", pause), fmt.Sprintf(line, "group-pause", groupPause),
				fmt.Sprintf(line, "group-running", running), fmt.Sprintf(line, "group-pace", pace))
			if strings.Contains(text, "tenant") {
				t.Errorf("a group is named in\n%s", text)
			}
		}
		wantBlocked(0, 0, 0, 0, 0)
		q.PauseGroup("tenant-0", time.Hour)
		q.PauseGroup("tenant-3", time.Hour)
		for _, key := range []int{0, 300, 301, 302, 100, 101, 102, 200, 201, 202, 203} {
			q.Add(key)
		}
		q.Get()
		q.Get()
		q.Add(400)
		wantBlocked(0, 0, 4, 2, 3)
		q.Pause()
		wantBlocked(1, 10, 0, 0, 0)
		q.Resume()
		wantBlocked(0, 0, 4, 2, 3)
	})
}

func TestKeysThatWaitForRoomForASlowRunAreBlocked(t *testing.T) {
	cfg := queue.Config[int]{Group: byHundreds, Slow: queue.Slow{After: time.Second, Running: 1}}
	measured(t, cfg, func(t *testing.T, q *queue.Queue[int], c *metrics.Collector) {
		const line = `wakeq_blocked_keys{cause="%s",name="q"} %d`
		q.PauseGroup("tenant-1", time.Hour)
		for _, key := range []int{0, 1, 2, 100} {
			q.Add(key)
		}
		q.Get()
		wantLines(t, scrape(t, c), fmt.Sprintf(line, "slow", 0))
		time.Sleep(time.Second)
		wantLines(t, scrape(t, c), fmt.Sprintf(line, "slow", 2), fmt.Sprintf(line, "group-pause", 1))
		q.Pause()
		wantLines(t, scrape(t, c), fmt.Sprintf(line, "slow", 0), fmt.Sprintf(line, "pause", 3))
	})
}

func TestATriggerHasItsSeriesBeforeItsFirstRun(t *testing.T) {
	measured(t, queue.Config[int]{GatedTimers: []string{"poll"}}, func(t *testing.T, q *queue.Queue[int], c *metrics.Collector) {
		q.Trigger("cleanup")
		wantLines(t, scrape(t, c), `wakeq_runs_total{name="q",trigger="poll"} 0`, `wakeq_runs_total{name="q",trigger="cleanup"} 0`)
	})
}

// In each case a deadline comes after a minute, may be served after an hour, and is
// served two seconds later. Only those two seconds should bring anyone out of bed.
func TestWaitingOnPurposeIsNotLateness(t *testing.T) {
	cfg := queue.Config[int]{GatedTimers: []string{"poll"}, Group: byHundreds}
	for name, block := range map[string]func(*queue.Queue[int]) (release func()){
		"a pause":         func(q *queue.Queue[int]) func() { q.Pause(); return q.Resume },
		"a group's pause": func(q *queue.Queue[int]) func() { q.PauseGroup("tenant-0", time.Hour); return func() {} },
		"a hold":          func(q *queue.Queue[int]) func() { q.Hold(1, time.Hour); return func() {} },
		"a backoff": func(q *queue.Queue[int]) func() {
			q.Trigger("retry").After(1, time.Hour, queue.Earliest)
			return func() {}
		},
	} {
		t.Run(name, func(t *testing.T) {
			measured(t, cfg, func(t *testing.T, q *queue.Queue[int], c *metrics.Collector) {
				release := block(q)
				q.Trigger("poll").After(1, time.Minute, queue.Earliest)
				time.Sleep(time.Hour)
				release()
				time.Sleep(2 * time.Second)
				serve(q, nil)
				wantLines(t, scrape(t, c), `wakeq_deadline_lateness_seconds_sum{name="q"} 2`)
			})
		})
	}
}

func TestAnotherGroupsPauseHidesNoLateness(t *testing.T) {
	measured(t, queue.Config[int]{Group: byHundreds}, func(t *testing.T, q *queue.Queue[int], c *metrics.Collector) {
		q.PauseGroup("tenant-1", 2*time.Minute)
		q.AddAfter(1, time.Minute)
		time.Sleep(3 * time.Minute)
		serve(q, nil)
		wantLines(t, scrape(t, c), `wakeq_deadline_lateness_seconds_sum{name="q"} 120`)
	})
}

func TestAKeyIsHotUntilItsBucketHasFilled(t *testing.T) {
	for _, observeOnly := range []bool{false, true} {
		cfg := queue.Config[int]{Throttle: queue.Throttle{Every: time.Minute, Burst: 2, ObserveOnly: observeOnly}}
		measured(t, cfg, func(t *testing.T, q *queue.Queue[int], c *metrics.Collector) {
			for range 5 {
				q.Add(1)
				serve(q, nil)
			}
			wantLines(t, scrape(t, c), `wakeq_hot_keys{name="q"} 1`, `wakeq_hot_runs_total{name="q"} 3`)
			time.Sleep(2 * time.Minute)
			wantLines(t, scrape(t, c), `wakeq_hot_keys{name="q"} 0`)
		})
	}
}

func TestStopEndsTheCountsAndTheGoroutineButNotTheGauges(t *testing.T) {
	q := queue.New(queue.Config[int]{})
	c := metrics.NewCollector("q", q)
	c.Stop()
	c.Stop()
	q.Add(1)
	q.Get()
	wantLines(t, scrape(t, c), `wakeq_runs_total{name="q",trigger="add"} 0`, `wakeq_keys{name="q",state="running"} 1`)
	goleak.VerifyNone(t)
}

func TestAnyNameStaysALabelAndQueuesShareARegistry(t *testing.T) {
	measured(t, queue.Config[int]{}, func(t *testing.T, q *queue.Queue[int], c *metrics.Collector) {
		const name, escaped = "a\"} 1\n\xff", `a\"} 1\n` + "\uFFFD"
		other := metrics.NewCollector(name, q)
		q.Trigger(name).Add(1)
		serve(q, nil)
		wantLines(t, scrape(t, c, other), `wakeq_runs_total{name="`+escaped+`",trigger="`+escaped+`"} 1`)
	})
}

func TestNewCollectorNamesABadArgument(t *testing.T) {
	for want, call := range map[string]func(){
		"name is empty": func() { metrics.NewCollector("", queue.New(queue.Config[int]{})) },
		"queue is nil":  func() { metrics.NewCollector[int]("q", nil) },
	} {
		t.Run(want, func(t *testing.T) {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
					t.Errorf("panicked with %s", got)
				}
			}()
			call()
		})
	}
}

func TestTheSeriesPassPromlint(t *testing.T) {
	measured(t, queue.Config[int]{}, func(t *testing.T, _ *queue.Queue[int], c *metrics.Collector) {
		if problems, err := promlint.New(strings.NewReader(scrape(t, c))).Lint(); err != nil || len(problems) > 0 {
			t.Error(problems, err)
		}
	})
}

func TestTheAlertsAndTheDocsNameOnlySeriesThatExist(t *testing.T) {
	measured(t, queue.Config[int]{}, func(t *testing.T, _ *queue.Queue[int], c *metrics.Collector) {
		exported := scrape(t, c) + "\nwakeq_looping_keys{" // the kit's, which is in another module
		for _, file := range []string{"alerts.yaml", "doc.go", "../docs/operating.md"} {
			text, err := os.ReadFile(file)
			names := regexp.MustCompile(`wakeq_\w+`).FindAllString(string(text), -1)
			if len(names) == 0 {
				t.Errorf("%s names no series: %v", file, err)
			}
			for _, name := range names {
				if !strings.Contains(exported, "\n"+name+"{") && !strings.Contains(exported, "# TYPE "+name+" ") {
					t.Errorf("%s names %s", file, name)
				}
			}
		}
	})
}
