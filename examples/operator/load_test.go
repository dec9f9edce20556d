//go:build e2e

package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr/funcr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq/kit"
	"github.com/wakeq/wakeq/examples/internal/cluster"
)

// These stories are of loops, and of more work than workers.

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// reordering is a loop on the list in this field.
func reordering(field string) func(*stage) string {
	return func(s *stage) string {
		var named atomic.Bool
		s.options.Logger = funcr.New(func(_, line string) {
			if strings.Contains(line, "in a loop") && strings.Contains(line, field) {
				named.Store(true)
			}
		}, funcr.Options{})
		inSpec := field == "spec.tags"
		s.start(func(ctx context.Context, r record, operate operator) (reconcile.Result, error) {
			if !inSpec {
				return operate()
			}
			pause(ctx, 50*time.Millisecond)
			app := &App{}
			if err := s.cache.Get(ctx, client.ObjectKey{Namespace: s.namespace, Name: r.name}, app); err != nil {
				return reconcile.Result{}, err
			}
			slices.Reverse(app.Spec.Tags)
			return reconcile.Result{}, s.writer.Update(ctx, app)
		})
		s.create("app", AppSpec{Unsorted: !inSpec, Tags: []string{"a", "b"}})

		// By then an echo waits for over a second, and a run takes a tenth of that.
		const wait = 900 * time.Millisecond
		time.Sleep(time.Until(s.awaitRun(1).at.Add(12 * time.Second)))
		n, waits := len(s.runs("app")), 0
		s.awaitRun(n + 4) // the loop goes on, so no echo was dropped
		for runs := s.runs("app")[n-1:]; len(runs) > 1; runs = runs[1:] {
			if runs[1].at.Sub(runs[0].at) > wait {
				waits++
			}
		}
		if waits > 0 {
			cluster.Await(s.T, "a wait", func() bool { return len(s.runsBetween(time.Now().Add(-wait/4), time.Now())) == 0 })
		}
		edited := time.Now()
		s.patch(&App{ObjectMeta: s.meta("app")}, `{"spec": {"drainSeconds": 1}}`)
		time.Sleep(wait)
		atOnce := slices.ContainsFunc(s.runsBetween(edited, time.Now()), func(r record) bool { return r.work.Reason.Has("edit") || waits == 0 })
		return choose(waits >= 2, "slowed", "runs unchecked") + choose(named.Load(), "; the log names `"+field+"`", "") +
			choose(atOnce, "; an edit runs at once", "; an edit waits")
	}
}

// awaitCached waits until the manager's handlers have heard of so many Apps.
func (s *stage) awaitCached(n int) {
	cluster.Await(s.T, "the Apps", func() bool {
		var list AppList
		return s.cache.List(s.Context(), &list) == nil && len(list.Items) == n
	})
	time.Sleep(300 * time.Millisecond)
}

func passing(s *stage) string {
	s.options.Controller.MaxConcurrentReconciles = 2
	begin := make(chan struct{})
	s.start(func(ctx context.Context, r record, _ operator) (reconcile.Result, error) {
		if r.name == "app" {
			return reconcile.Result{RequeueAfter: time.Hour}, nil
		}
		<-begin
		pause(ctx, 2*time.Second)
		return reconcile.Result{}, nil
	})
	s.create("app", AppSpec{})
	s.awaitRun(1)
	for i := range 6 {
		s.create(fmt.Sprint("slow-", i), AppSpec{})
	}
	s.awaitCached(7)
	s.touch(s.app())
	close(begin)
	served := s.awaitRun(2).at
	started := len(slices.DeleteFunc(s.runs(""), func(r record) bool { return !r.at.Before(served) }))
	return choose(started < 1+6, "passes the backlog", "waits its turn")
}

func restarting(s *stage) string {
	const listed, quick = 4, 24
	for i := range listed {
		s.create(fmt.Sprint("listed-", i), AppSpec{})
	}
	s.with = []kit.Option{kit.WithPollsFrom(time.Minute)}
	begin := make(chan struct{})
	s.start(func(ctx context.Context, r record, _ operator) (reconcile.Result, error) {
		if strings.HasPrefix(r.name, "listed") {
			<-begin
			pause(ctx, 2*time.Second)
		}
		return reconcile.Result{}, nil
	})
	cluster.Await(s.T, "the first run", func() bool { return len(s.runs("")) > 0 })
	for i := range quick {
		s.create(fmt.Sprint("quick-", i), AppSpec{})
	}
	s.awaitCached(listed + quick)
	close(begin)
	cluster.Await(s.T, "the runs", func() bool { return len(s.runs("")) > quick })
	late := slices.ContainsFunc(s.runs("")[1:1+quick], func(r record) bool { return strings.HasPrefix(r.name, "listed") })
	return choose(late, "they wait their turn", "all pass the list")
}

func slowOnce(s *stage) string {
	s.options.Controller.MaxConcurrentReconciles, s.with = 2, []kit.Option{kit.WithIsolation(time.Second)}
	s.start(func(ctx context.Context, r record, _ operator) (reconcile.Result, error) {
		if r.name == "hanging" {
			<-ctx.Done()
		} else if r.n == 1 {
			pause(ctx, 2*time.Second)
		}
		return reconcile.Result{RequeueAfter: time.Hour}, nil
	})
	s.create("app", AppSpec{})
	s.create("hanging", AppSpec{})
	time.Sleep(time.Until(s.awaitRun(1).at.Add(4 * time.Second)))
	return choose(s.runsAfter("app", func() { s.patch(s.app(), `{"spec": {"version": "v2"}}`) }), "runs at once", "waits")
}
