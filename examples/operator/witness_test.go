//go:build e2e

package main

import (
	"slices"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A witness has every change of every App, as the API server has told it.
type witness struct {
	mu      sync.Mutex
	changes []sighting
}

type sighting struct {
	*App
	at   time.Time
	gone bool
}

func witnessApps(t *testing.T, c client.WithWatch) *witness {
	events, err := c.Watch(t.Context(), &AppList{})
	must(t, err)
	w := new(witness)
	go func() {
		for e := range events.ResultChan() {
			if app, ok := e.Object.(*App); ok {
				w.mu.Lock()
				w.changes = append(w.changes, sighting{app, time.Now(), e.Type == watch.Deleted})
				w.mu.Unlock()
			}
		}
	}()
	return w
}

func (w *witness) all() []sighting {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.changes)
}

func (w *witness) of(name string) []sighting {
	return slices.DeleteFunc(w.all(), func(s sighting) bool { return s.Name != name })
}

// which returns those of the names whose Apps were so when last seen.
func (w *witness) which(names []string, are func(*App) bool) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		seen := w.of(name)
		return len(seen) == 0 || !are(seen[len(seen)-1].App)
	})
}

func (w *witness) gone() int {
	return len(slices.DeleteFunc(w.all(), func(s sighting) bool { return !s.gone }))
}

// cleanupLateness is for an App that has gone.
func (w *witness) cleanupLateness(name string) time.Duration {
	seen := w.of(name)
	last := seen[len(seen)-1]
	return last.at.Sub(last.DeletionTimestamp.Add(last.Spec.Retain.duration()))
}

// drainLateness is for an App that has drained its first version.
func (w *witness) drainLateness(name string) time.Duration {
	seen := w.of(name)
	end := seen[slices.IndexFunc(seen, func(s sighting) bool { return s.Status.Version == "v2" && s.Status.Draining == "" })]
	return end.at.Sub(end.Status.RolledOutAt.Add(end.Spec.Drain.duration()))
}

// longestPollGap also counts the time since the last poll.
func (w *witness) longestPollGap(name string) (gap time.Duration) {
	var last time.Time
	for _, s := range w.of(name) {
		if !last.IsZero() {
			gap = max(gap, s.Status.PolledAt.Sub(last))
		}
		last = s.Status.PolledAt.Time
	}
	return max(gap, time.Since(last))
}

// mostInFlight returns the most rollouts that each shard has had at one time.
func (w *witness) mostInFlight() map[string]int {
	most, shardOf := map[string]int{}, map[string]string{}
	for _, s := range w.all() {
		delete(shardOf, s.Name)
		if s.Status.Draining != "" {
			shardOf[s.Name] = s.Labels[shardLabel]
		}
		now := map[string]int{}
		for _, shard := range shardOf {
			now[shard]++
			most[shard] = max(most[shard], now[shard])
		}
	}
	return most
}

// cleanedUpUndeleted returns the Apps that have lost their finalizer with no deletion.
func (w *witness) cleanedUpUndeleted() (names []string) {
	had := map[string]bool{}
	for _, s := range w.all() {
		has := slices.Contains(s.Finalizers, finalizer)
		if had[s.Name] && !has && s.DeletionTimestamp == nil {
			names = append(names, s.Name)
		}
		had[s.Name] = has
	}
	return names
}
