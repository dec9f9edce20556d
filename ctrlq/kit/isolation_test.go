package kit_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/audit"
	"github.com/wakeq/wakeq/ctrlq/kit"
	"github.com/wakeq/wakeq/queue"
)

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

func workers(n int) func(*manager.Options) {
	return func(o *manager.Options) { o.Controller.MaxConcurrentReconciles = n }
}

// sixTimeOut plays two hours in which six objects time out after 5m, and returns the waits of the
// changes that a healthy one has in the second.
func (s *stage) sixTimeOut() (waits []time.Duration) {
	s.runEither(false, func(ctx context.Context, name string, _ int) (r reconcile.Result, _ error) {
		if !strings.HasPrefix(name, "dead") {
			return r, nil
		}
		sleep(ctx, 5*time.Minute)
		return r, errDown
	})
	for i := range 6 {
		s.until(time.Duration(i) * time.Second)
		s.create(app(fmt.Sprint("dead-", i)))
	}
	var changes []time.Duration
	for at := time.Hour; at < 2*time.Hour; at += 7 * time.Minute {
		s.until(at)
		s.update(app("app"))
		changes = append(changes, at)
	}
	s.until(2*time.Hour + 10*time.Minute)
	runs := s.runsOf("app")
	for _, at := range changes {
		waits = append(waits, runs[slices.IndexFunc(runs, func(r run) bool { return r.at >= at })].at-at)
	}
	slices.Sort(waits)
	return waits
}

func TestIsolationKeepsAWorkerFromObjectsThatTimeOut(t *testing.T) {
	var without, with []time.Duration
	playUnder(t, kitManager(), func(s *stage) { without = s.sixTimeOut() }, workers(4), fifo)
	playUnder(t, kitManager(kit.WithIsolation(5*time.Second)), func(s *stage) {
		with = s.sixTimeOut()
		for i := range 6 {
			if runs := len(s.runsOf(fmt.Sprint("dead-", i))); runs < 10 {
				t.Errorf("a dead object was tried only %d times", runs)
			}
		}
	}, workers(4), fifo)
	t.Logf("a healthy change's median wait is %v without isolation, and its longest %v with", without[len(without)/2], slices.Max(with))
	if without[len(without)/2] < time.Minute || slices.Max(with) > 0 {
		t.Errorf("the waits are %v without isolation, and %v with", without, with)
	}
}

func TestIsolationLeavesSlowKeysEveryWorkerUnlessTheConfigSaysOtherwise(t *testing.T) {
	for _, c := range []struct {
		workers, slow int
		config        queueConfig
	}{
		{workers: 1, slow: 1}, {workers: 2, slow: 2}, {workers: 8, slow: 8}, {workers: 16, slow: 16},
		{workers: 8, slow: 3, config: queueConfig{Slow: queue.Slow{After: time.Second, Running: 3}}},
	} {
		var lines []string
		config := kit.WithQueueConfig(func(string) queueConfig { return c.config })
		playUnder(t, kitManager(kit.WithIsolation(5*time.Second), config), func(s *stage) {
			var g gauge
			s.runEither(false, func(ctx context.Context, _ string, n int) (r reconcile.Result, _ error) {
				phase := map[bool]string{true: "known"}[n > 2]
				g.add(1, phase)
				defer g.add(-1, phase)
				sleep(ctx, 10*time.Second)
				return r, errDown
			})
			for i := range 20 {
				s.create(app(fmt.Sprint(i)))
			}
			s.until(time.Hour)
			g.mu.Lock()
			defer g.mu.Unlock()
			if g.most["known"] != c.slow {
				t.Errorf("of %d workers, slow keys took %d, want %d", c.workers, g.most["known"], c.slow)
			}
		}, workers(c.workers), logging(&lines))
		if told := len(linesWith(lines, "having only one")) == 1; told != (c.workers == 1) {
			t.Errorf("with %d workers, the log has %q", c.workers, linesWith(lines, "wakeq"))
		}
	}
}

func in(namespace string, o client.Object) client.Object {
	o.SetNamespace(namespace)
	return o
}

func takingASecond(ctx context.Context, _ string, _ int) (r reconcile.Result, _ error) {
	sleep(ctx, time.Second)
	return r, nil
}

func TestIsolationMakesNamespacesGroupsOnlyForGroupLimits(t *testing.T) {
	for want, config := range map[time.Duration]queueConfig{
		2 * time.Second:   {GroupLimits: func(string) (l queue.Limits) { return l }},
		100 * time.Second: {},
	} {
		for _, ofBuilder := range []bool{false, true} {
			ofManager := map[bool]kit.Option{false: kit.WithQueueConfig(func(string) queueConfig { return config })}[ofBuilder]
			playUnder(t, kitManager(kit.WithIsolation(time.Minute), ofManager), func(s *stage) {
				if ofBuilder {
					s.run(s.controller().WithQueueConfig(config), takingASecond)
				} else {
					s.runEither(false, takingASecond)
				}
				for i := range 100 {
					s.create(in("large", app(fmt.Sprint(i))))
				}
				s.create(in("small", app("app")))
				if s.until(time.Hour); s.lastRun() != want {
					t.Errorf("the small tenant waited %v, want %v", s.lastRun(), want)
				}
			})
		}
	}
}

func TestTheAuditSaysWhatIsolationWouldBeWorth(t *testing.T) {
	report := new(audit.Report)
	playUnder(t, kitManager(kit.WithMode(kit.Audit), kit.WithReport(report)), func(s *stage) {
		s.check(kit.Install(s))
		// The healthy key waits only while all workers are in slow runs, and for nothing else.
		var waited time.Duration
		for _, d := range s.sixTimeOut() {
			waited += d
		}
		// Two of the six waited for their first runs too, when nobody could know that they are slow.
		waited += 5*time.Minute - 4*time.Second + time.Second
		want := fmt.Sprintf("For %v, every worker was in a run of 5s or more while other keys waited. Isolation would add 1 worker to the 4", waited.Round(time.Second))
		if text := report.String(); !strings.Contains(text, want) || strings.Count(text, `"/dead-`) != 5 || !strings.Contains(text, "And 1 more key") {
			t.Errorf("the report lacks %q, or its keys:\n%s", want, text)
		}
		t.Log(report)
		if page := s.get(""); !strings.Contains(page, "every worker was in a run") {
			t.Errorf("the page lacks the report:\n%s", page)
		}
	}, workers(4), fifo)
}

func TestTheAuditCountsRunsThatStillHangAndNoBacklogOfQuickOnes(t *testing.T) {
	for takes, want := range map[time.Duration]string{time.Second: "gains nothing", day: "For 59m0s, every worker"} {
		report := new(audit.Report)
		playUnder(t, kitManager(kit.WithMode(kit.Audit), kit.WithReport(report)), func(s *stage) {
			s.runEither(false, func(ctx context.Context, _ string, _ int) (r reconcile.Result, _ error) {
				sleep(ctx, takes)
				return r, nil
			})
			s.create(app("a"))
			s.create(app("b"))
			s.until(time.Minute)
			for i := range 20 {
				s.create(app(fmt.Sprint(i)))
			}
			if s.until(time.Hour); !strings.Contains(report.String(), want) {
				t.Errorf("with runs of %v, the report lacks %q:\n%s", takes, want, report)
			}
		}, workers(2), fifo)
	}
}

func TestTheAuditNamesTheWorkersThatIsolationAdds(t *testing.T) {
	for _, n := range []int{1, 2, 15, 16} {
		hanging := func(with ...kit.Option) (runs int) {
			playUnder(t, kitManager(with...), func(s *stage) {
				s.runEither(false, func(ctx context.Context, _ string, _ int) (r reconcile.Result, _ error) {
					sleep(ctx, day)
					return r, nil
				})
				for i := range 20 {
					s.create(app(fmt.Sprint(i)))
				}
				s.until(time.Hour)
				runs = len(s.runsOf(""))
			}, workers(n), fifo)
			return runs
		}
		report, isolation := new(audit.Report), kit.WithIsolation(5*time.Second)
		added := hanging(isolation) - hanging(isolation, kit.WithMode(kit.Audit), kit.WithReport(report))
		want := fmt.Sprintf("Isolation would add %d worker", added)
		if added == 0 {
			want = "Isolation adds no worker"
		}
		if !strings.Contains(report.String(), want) {
			t.Errorf("with %d workers, the report lacks %q:\n%s", n, want, report)
		}
	}
}

func storeOf(o client.Object) string { return o.GetLabels()["store"] }

func of(store string, o client.Object) client.Object {
	o.SetLabels(map[string]string{"store": store})
	return o
}

func TestATenantThatTheObjectNamesHasItsLimits(t *testing.T) {
	play(t, func(s *stage) {
		var g gauge
		capped := queueConfig{GroupLimits: func(store string) queue.Limits { return queue.Limits{Running: map[string]int{"vault": 1}[store]} }}
		s.cache.of(app("")).lag = taleStart / 2 // so the Secrets make the keys Ready first
		for i := range 5 {
			s.listed(secret(fmt.Sprint(i)))
			s.listed(of("vault", app(fmt.Sprint(i))))
		}
		s.run(s.controller().WithTenant(storeOf).WithQueueConfig(capped).WatchesRawSource(lateSource{}), func(ctx context.Context, name string, _ int) (r reconcile.Result, _ error) {
			g.add(1, fmt.Sprint(name == "app"))
			defer g.add(-1, fmt.Sprint(name == "app"))
			sleep(ctx, time.Minute)
			return r, nil
		})
		s.until(2 * time.Minute)
		s.create(of("other", app("app")))
		s.until(time.Hour)
		for i := range 5 {
			s.delete(of("vault", app(fmt.Sprint(i))))
		}
		s.until(2 * time.Hour)
		if s.wantRuns("2m0s create"); g.most["false"] != 1 || len(s.runsOf("")) != 11 {
			t.Errorf("the capped store had %d runs at once, of %v", g.most["false"], s.runsOf(""))
		}
	}, workers(4))
}

func TestANewObjectPassesARoundOfRefreshesThatCountAsPolls(t *testing.T) {
	wait := func(with kit.Option, tune ...func(*manager.Options)) (d time.Duration) {
		playUnder(t, kitManager(with), func(s *stage) {
			s.runEither(false, func(ctx context.Context, _ string, _ int) (reconcile.Result, error) {
				sleep(ctx, time.Second)
				return reconcile.Result{RequeueAfter: 5 * time.Minute}, nil
			})
			for i := range 1000 {
				s.create(app(fmt.Sprint(i)))
			}
			s.until(time.Hour)
			s.create(app("app"))
			s.until(80 * time.Minute)
			d = s.runsOf("app")[0].at - time.Hour
		}, tune...)
		return d
	}
	polls := kit.WithPollsFrom(time.Minute)
	without, with, withFIFO := wait(nil), wait(polls), wait(polls, fifo)
	if t.Logf("it waits %v, and with the option %v", without, with); without < 11*time.Minute || max(with, withFIFO) > 2*time.Second {
		t.Errorf("it waits %v, and with the option %v, or %v without the priority queue", without, with, withFIFO)
	}
}

func TestRefreshesThatCountAsPollsDriftApartAndShortOnesStayExact(t *testing.T) {
	const period = 3 * time.Minute
	play(t, func(s *stage) {
		for i := range 1000 {
			s.listed(app(fmt.Sprint(i)))
		}
		s.run(s.controller().WithPollsFrom(time.Minute), func(_ context.Context, name string, _ int) (reconcile.Result, error) {
			return reconcile.Result{RequeueAfter: map[bool]time.Duration{true: 59 * time.Second, false: period}[name == "app"]}, nil
		})
		s.create(app("app"))
		s.until(12 * period)
		perSecond, last := map[time.Duration]int{}, map[string]time.Duration{}
		most := 0
		for _, r := range s.runsOf("") {
			before, again := last[r.name]
			if gap := r.at - before; again && (r.name == "app" && gap != 59*time.Second || r.name != "app" && (gap > period || gap < period*9/10)) {
				t.Fatalf("%s ran again after %v", r.name, gap)
			}
			if last[r.name] = r.at; r.at > 10*period {
				perSecond[r.at.Truncate(time.Second)]++
				most = max(most, perSecond[r.at.Truncate(time.Second)])
			}
		}
		if t.Logf("at most %d runs a second", most); most == 0 || most >= 50 {
			t.Errorf("after ten periods there are %d runs in one second", most)
		}
	})
}

func TestAnErrorThatCarriesItsDelayIsObeyedAndLeavesTheBackoffAlone(t *testing.T) {
	for _, tune := range []func(*manager.Options){workers(1), fifo} {
		playUnder(t, kitManager(), func(s *stage) {
			s.check(builder.ControllerManagedBy(s).For(app("")).WithOptions(controller.Options{}).Complete(s.recorded(
				func(_ context.Context, _ string, n int) (r reconcile.Result, _ error) {
					return r, map[int]error{1: errDown, 2: fmt.Errorf("syncing: %w", queue.RetryAfter(time.Hour, errDown)), 3: errDown}[n]
				})))
			s.start()
			s.create(app("app"))
			s.until(time.Minute)
			s.update(app("app"))
			s.until(day)
			s.wantTimes("app", 0, 5*time.Millisecond, time.Hour+5*time.Millisecond, time.Hour+15*time.Millisecond)
		}, tune)
	}
}

func TestAThrottleBoundsARunThatEditsItsOwnSpecIfEditsAreGated(t *testing.T) {
	play(t, func(s *stage) {
		o, hot := app("app"), false
		config := queueConfig{Throttle: queue.Throttle{Every: 10 * time.Second, Burst: 2}, Interrupts: []string{"edit"}, GatedTimers: []string{"edit"}}
		s.run(s.controller().WithQueueConfig(config), func(ctx context.Context, name string, _ int) (r reconcile.Result, _ error) {
			if name == "app" {
				hot = hot || kit.RunFrom(ctx).Hot
				before := o.DeepCopy()
				o.Generation++
				o.ResourceVersion += "0"
				s.cache.of(o).handlers[0].OnUpdate(before, o)
				sleep(ctx, 10*time.Millisecond)
			}
			return r, ctx.Err()
		})
		s.create(app("app"))
		if s.until(time.Minute); len(s.runsOf("app")) > 9 || len(s.runsOf("app")) < 6 || !hot {
			t.Errorf("it ran %d times in a minute; hot: %t", len(s.runsOf("app")), hot)
		}
	})
}

func TestACappedTenantsEditPassesItsOwnPolls(t *testing.T) {
	play(t, func(s *stage) {
		config := queueConfig{
			Group:       func(req reconcile.Request) string { return req.Namespace },
			GroupLimits: func(ns string) queue.Limits { return queue.Limits{Running: map[string]int{"capped": 1}[ns]} },
		}
		for i := range 500 {
			s.listed(in("capped", app(fmt.Sprint(i))))
		}
		s.run(s.controller().WithQueueConfig(config), func(ctx context.Context, name string, _ int) (reconcile.Result, error) {
			sleep(ctx, time.Second)
			return reconcile.Result{RequeueAfter: map[bool]time.Duration{true: 1}[strings.HasPrefix(name, "busy")]}, nil
		})
		for i := range 16 {
			s.create(in(fmt.Sprint("tenant-", i%8), app(fmt.Sprint("busy-", i))))
		}
		s.until(time.Minute)
		s.update(in("capped", app("app")), edited)
		if s.until(2 * time.Minute); len(s.runsOf("app")) != 1 || s.lastRun() > time.Minute+5*time.Second {
			t.Errorf("the edit at 1m ran %v", s.runsOf("app"))
		}
	}, workers(4))
}
