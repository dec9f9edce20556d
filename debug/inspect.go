package debug

import (
	"context"
	"fmt"
	"time"

	"github.com/wakeq/wakeq/internal/hook"
	"github.com/wakeq/wakeq/queue"
)

// An inspector answers requests about one queue.
type inspector[K comparable] struct {
	*recorder[K]
	q     *queue.Queue[K]
	gated []string // Config.GatedTimers
	keyText[K]
	scanning chan struct{} // holds one, so that many requests cannot crowd out the workers
}

var _ *inspector[int] // lets importers inline: see package machine

func newInspector[K comparable](q *queue.Queue[K], o Options[K]) *inspector[K] {
	in := &inspector[K]{q: q, gated: hook.Of[K](q).Gated(), keyText: newKeyText(o.Format), scanning: make(chan struct{}, 1)}
	in.recorder = &recorder[K]{
		since: q.Now(), outcome: hook.Of[K](q).Outcome, formatError: o.FormatError,
		reasons: map[queue.Reason]int64{},
		counter: runCounter[K]{index: map[K]int{}},
		failing: map[K]*failure{},
		history: newRecent[K, []run](o.History),
	}
	if o.FormatError == nil {
		in.formatError = func(err error) string { return fmt.Sprint(err) } // it survives a nil pointer's Error
	}
	return in
}

func (in *inspector[K]) summary(name string) summary {
	return summary{name, in.q.Stats(), in.failedCount()}
}

// scans reports whether the answer to r visits every key.
func (in *inspector[K]) scans(r request) bool { return r.key == nil || in.unformat == nil }

// A scan is the work of answering one request.
type scan[K comparable] struct {
	*inspector[K]
	ctx    context.Context
	now    time.Time
	stats  queue.Stats
	format func(K) string
}

func (in *inspector[K]) answer(ctx context.Context, r request) (view, error) {
	if in.scans(r) {
		select {
		case in.scanning <- struct{}{}:
			defer func() { <-in.scanning }()
		case <-ctx.Done():
			return view{}, ctx.Err()
		}
	}
	s := &scan[K]{inspector: in, ctx: ctx, now: in.q.Now(), stats: in.q.Stats(), format: in.formatter()}

	v := view{Queue: r.Queue, Paused: s.stats.Paused, History: in.history.limit}
	switch {
	case r.key != nil:
		v.Key = s.find(*r.key)
	case r.Show == showGroups:
		v.Groups = s.groupList(r)
	case r.list:
		v.List, v.Key = s.list(r)
	default:
		v.Overview = s.overview()
	}
	v.Now = in.q.Now()
	return v, ctx.Err()
}

// A found is a key that may become an entry.
type found[K comparable] struct {
	key    K
	status queue.Status
	text   string // in a list
	rank   int64  // the highest comes first
}

// details says all that is known of each of keys.
func (s *scan[K]) details(keys ...found[K]) []detail {
	details := make([]detail, len(keys))
	inProgress, pauses := map[K]*detail{}, s.pauses(keys)
	for i, f := range keys {
		d := &details[i]
		d.Key, d.Status, d.Next, d.Runs = s.format(f.key), f.status, s.nextRun(&f.status, pauses[f.status.Group]), []run{}
		d.Status.Group = clipGroup(f.status.Group)
		d.Group = d.Status.Group
		s.recall(f.key, s.now, d)
		d.Known = d.Status.State != queue.Idle || d.Status.Gate != "" || d.Status.Hot || d.Status.Failures > 0 ||
			d.LastRun != nil || d.Failing != nil || d.RecentRuns > 0
		if running(f.status.State) {
			inProgress[f.key] = d
		}
	}
	if len(inProgress) > 0 {
		for _, r := range hook.Of[K](s.q).Runs() {
			if d := inProgress[r.Key]; d != nil {
				if d.RunningSince, d.RunningFor = r.Start, r.Reason; r.Start.Before(s.since) {
					d.RunningSince = s.since // whether or not something else was measuring the queue
				}
			}
		}
	}
	return details
}

func (s *scan[K]) entries(keys []found[K]) []entry {
	entries := make([]entry, len(keys))
	for i, d := range s.details(keys...) {
		entries[i] = d.entry
	}
	return entries
}
