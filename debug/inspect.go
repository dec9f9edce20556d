package debug

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/wakeq/wakeq/internal/caller"
	"github.com/wakeq/wakeq/internal/roster"
	"github.com/wakeq/wakeq/internal/table"
	"github.com/wakeq/wakeq/queue"
	"github.com/wakeq/wakeq/slots"
)

// An inspector answers requests about one queue.
type inspector[K comparable] struct {
	*recorder[K]
	keyText[K]
	q        roster.Queue[K]
	gated    []string               // Config.GatedTimers
	holders  *slots.Holders[K]      // or nil
	waits    iter.Seq2[K, []string] // or nil
	loops    iter.Seq2[K, Loop]     // or nil
	scanning chan struct{}          // holds one, so that many requests cannot crowd out the workers
}

var _ *inspector[int] // lets importers inline: see package machine

func newInspector[K comparable](q roster.Queue[K], o Options[K]) *inspector[K] {
	in := &inspector[K]{
		keyText: newKeyText(o.Format, q.Zero()), q: q, gated: q.Gated(),
		holders: o.Slots, waits: o.Waits, loops: o.Loops, scanning: make(chan struct{}, 1),
	}
	after, _ := q.Slow()
	in.recorder = &recorder[K]{
		since: q.Now(), slowAfter: min(cmp.Or(after, slowRun), slowRun), formatError: o.FormatError, causes: o.Causes, inside: q.Inside(),
		keys: table.New[K, places](), history: history{limit: o.History}, byCaller: map[caller.Note]int64{},
		failing: failures[K]{unrecorded: table.New[K, struct{}]()},
	}
	if o.FormatError == nil {
		in.formatError = func(err error) string { return fmt.Sprint(err) } // it survives a nil pointer's Error
	}
	return in
}

// size returns how many keys a scan visits.
func (in *inspector[K]) size() int {
	s := in.q.Stats()
	return s.Waiting + s.Held + s.Ready + s.Running
}

// scans reports whether the answer to r visits every key.
func (in *inspector[K]) scans(r request) bool { return r.key == nil || !in.reads(*r.key) }

// A scan is the work of answering one request.
type scan[K comparable] struct {
	*inspector[K]
	ctx      context.Context
	now      time.Time
	stats    queue.Stats
	shutDown bool
	fullText func(K) string
	supply

	// These are filled in as they are needed.
	ready    *backlog[K]
	statuses map[string]queue.GroupStatus
	limits   map[string]string
	objects  map[K][]string
	told     map[K]Loop
	resolved map[caller.Note]asker
}

// format returns a key's text as it is shown.
func (s *scan[K]) format(key K) string { return clipKey(s.fullText(key)) }

func (in *inspector[K]) answer(ctx context.Context, r request) (view, error) {
	if in.scans(r) {
		select {
		case in.scanning <- struct{}{}:
			defer func() { <-in.scanning }()
		case <-ctx.Done():
			return view{}, ctx.Err()
		}
	}
	s := &scan[K]{
		inspector: in, ctx: ctx, now: in.q.Now(), stats: in.q.Stats(), shutDown: in.q.ShuttingDown(), fullText: in.formatter(),
		limits: map[string]string{}, resolved: map[caller.Note]asker{},
	}
	s.supply = s.readSupply()

	v := view{Queue: r.Queue, Paused: s.stats.Paused, ShutDown: s.shutDown, History: in.history.limit, HistoryLost: in.historyLost()}
	if after, limit := in.q.Slow(); after > 0 {
		v.Slow = &slowWork{after.Seconds(), limit, s.stats.SlowRuns}
	}
	switch {
	case r.summary:
		v.Queues = []summary{s.summary(r.Queue)}
	case r.key != nil:
		v.Key = s.find(*r.key)
	case r.Show == showGroups:
		v.Groups = s.groupList(r)
	case r.Show == showSlots: // the handler adds them, as they are of all queues
	case r.list:
		v.List, v.Key = s.list(r)
		if r.Group != nil {
			v.Group = s.group(*r.Group)
		}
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
	cursor string // its place in the list's order
	rank   int64  // the highest comes first
}

// remembered fills in the part of an entry that a finding needs, which visits no group. It returns what recall does.
func (s *scan[K]) remembered(key K, status queue.Status, e *entry) (runCount, []pastRun) {
	e.Key, e.Status, e.Loop = s.format(key), status, s.loopOf(key)
	count, pasts := s.recall(key, s.now, e)
	e.Restless, e.Interrupted = s.restless(key, &count), s.lasting(count.interrupted, interruptedRuns)
	e.LastCallers = s.askers(count.askers)
	return count, pasts
}

// details says all that is known of each of keys.
func (s *scan[K]) details(keys ...found[K]) []detail {
	details := make([]detail, len(keys))
	inProgress := map[K]*detail{}
	for i, f := range keys {
		d := &details[i]
		if f.status.State == queue.Ready {
			f.status.Blocked = s.blocker(f.status.Group, f.status.Blocked)
			d.ReadySince = s.sinceRegister(s.q.ReadySince(f.key))
		}
		count, pasts := s.remembered(f.key, f.status, &d.entry)
		d.Next, d.Runs, d.Status.Group = s.nextRun(f.key, &f.status), []run{}, clipGroup(f.status.Group)
		d.Group, d.Objects, d.Slots = d.Status.Group, s.objectsOf(f.key), s.claimOf(f.key)
		for _, past := range pasts {
			d.Runs = append(d.Runs, s.shown(&past))
		}
		if len(d.Runs) > 0 {
			d.LastRun = &d.Runs[0]
		}
		due, timers := s.q.Callers(f.key)
		d.PendingCallers, d.TimerCallers = s.askers(due), s.askers(timers)
		d.Known = d.Status.State != queue.Idle || d.Status.Gate != "" || d.Status.Hot || d.Status.Failures > 0 || d.Loop != nil ||
			d.LastRun != nil || d.Failing != nil || d.RecentRuns > 0 || count.ran >= s.slowAfter || d.Objects != nil || d.Slots != nil
		if running(f.status.State) {
			inProgress[f.key] = d
		}
	}
	if len(inProgress) == 0 {
		return details
	}
	for _, r := range s.runs() {
		d := inProgress[r.Key]
		if d == nil {
			continue
		}
		d.RunningSince, d.RunningFor, d.RunningSlow = r.Start, r.Reason, r.Slow
		if s.causes != nil && d.LastRun != nil && d.LastRun.End.IsZero() {
			d.LastRun.Causes = clipAll(s.causes(r.Key))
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
