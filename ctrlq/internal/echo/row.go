package echo

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	loopAfter     = 16  // runs in a row whose echoes were empty
	restlessAfter = 100 // runs with echoes, and no rest
	rest          = 5 * time.Second

	// An empty echo of a loop waits for this part of the loop's age, within these bounds.
	waitDivisor = 10
	minWait     = 100 * time.Millisecond
	maxWait     = 5 * time.Minute

	maxWrites = 512 // that a Row remembers
)

// An Ending is how a run has ended, as far as that bears on its writes.
type Ending uint8

// The endings.
const (
	Succeeded Ending = iota
	Requeued         // with no error. Some frameworks report a failure so, and some reconcilers their progress.
	Failed
)

// A Row is what one key has written since it was last at rest. The zero value is that of a key in its first run.
type Row struct {
	writes []write   // the oldest first
	run    int       // the number of the latest run that has written
	open   bool      // that run is in progress
	last   time.Time // when the key last had work

	runs      int       // whose writes have come back as echoes
	echoedRun int       // the latest of those
	start     time.Time // of the first

	empties  int       // the latest of those runs in a row, if their echoes were empty
	emptyRun int       // the latest
	since    time.Time // of the first

	until    time.Time // for which an echo waits, or zero
	passNext bool      // the latest run has followed a full wait

	fields             []string
	toldLoop, toldBusy bool
}

type write struct {
	Write
	run     int
	ending  Ending
	content uint64 // 0 unless its echo has been compared
	judged  bool
	empty   bool

	// Of one that is empty:
	shape       uint64 // of its difference
	ofSpec      bool   // it has changed the generation
	followsSpec bool   // it comes straight after one that has
}

// Wrote notes the answer to a write of the run in progress.
func (r *Row) Wrote(w Write) {
	if w.Version == 0 {
		return
	}
	if !r.open {
		r.run, r.open = r.run+1, true
	}
	if r.find(w.Version) != nil {
		return // it has changed nothing
	}
	if len(r.writes) == maxWrites {
		r.writes = slices.Delete(r.writes, 0, maxWrites/2)
	}
	r.writes = append(r.writes, write{Write: w, run: r.run})
}

func (r *Row) find(v Version) *write {
	for i := len(r.writes) - 1; i >= 0; i-- {
		if r.writes[i].Version == v {
			return &r.writes[i]
		}
	}
	return nil
}

// IsEcho reports whether an event has a version that a run of the key has written. before is nil for a creation.
//
// A write that changes nothing is answered with the version that is there, which may be another writer's.
// That shows if the write was of the status, and the event has a new generation. Otherwise another writer's
// edit that had not reached the cache by then is called an echo, and still runs at once.
func (r *Row) IsEcho(before, after client.Object) bool {
	w := r.find(VersionOf(after))
	return w != nil && (!w.Status || before != nil && before.GetGeneration() == after.GetGeneration())
}

// Began notes the start of a run, and reports whether that serves an echo which was waiting.
func (r *Row) Began(now time.Time) (served bool) {
	if served = !r.until.IsZero(); served {
		r.passNext, r.until = !now.Before(r.until), time.Time{}
	}
	return served
}

// Ended notes the end of a run, and reports whether it has written.
func (r *Row) Ended(now time.Time, ending Ending) (wrote bool) {
	for i := len(r.writes) - 1; r.open && i >= 0 && r.writes[i].run == r.run; i-- {
		r.writes[i].ending = ending
	}
	wrote, r.open, r.last = r.open, false, now
	return wrote
}

// Restart ends the row of empty echoes, as there is news.
func (r *Row) Restart() { r.empties, r.passNext = 0, false }

// Rested reports whether the key has had no work for long enough to be forgotten, if none has come by now.
func (r *Row) Rested(now time.Time) bool { return now.Sub(r.last) >= rest && now.Sub(r.until) >= rest }

// Judge is for an event that IsEcho, once its run has ended, and returns how long it must wait. own says that the object
// is the key's. It also reports whether the key has just been found to be in a [Loop].
func (r *Row) Judge(now time.Time, before, after client.Object, own bool) (wait time.Duration, found bool) {
	w := r.find(VersionOf(after))
	r.last = now
	if !w.judged {
		r.count(now, w, before, after, own)
	}
	switch {
	case r.empties > loopAfter && !r.toldLoop:
		r.toldLoop, r.toldBusy, found = true, true, true
	case r.runs >= restlessAfter && !r.toldBusy:
		r.toldBusy, found = true, true
	}
	switch {
	case !w.empty || r.empties <= loopAfter || !r.isFamiliar(w):
		return 0, found
	case r.passNext:
		// A time in whole seconds differs after each wait. The run that follows at once finds it the same, and the loop ends.
		r.passNext = false
		return 0, found
	case r.until.IsZero():
		r.until = now.Add(min(max(now.Sub(r.since)/waitDivisor, minWait), maxWait))
	}
	return max(r.until.Sub(now), 0), found
}

// count enters the first echo of a write. A run counts once, however many objects it writes.
func (r *Row) count(now time.Time, w *write, before, after client.Object, own bool) {
	if w.run > r.echoedRun {
		if r.runs++; r.runs == 1 {
			r.start = now
		}
		r.echoedRun = w.run
	}
	w.judged, w.empty = true, r.runs > 1 && before != nil && r.isEmpty(w, before, after, own)
	switch {
	case !w.empty:
		r.Restart()
		if before != nil && (r.runs == restlessAfter-1 || r.runs == restlessAfter) {
			r.name(differenceOf(before, after).paths)
		}
	case w.run > r.emptyRun:
		if r.empties++; r.empties == 1 {
			r.since = now
		}
		r.emptyRun = w.run
	}
}

// lately returns the writes among which the same content is looked for.
func (r *Row) lately() []write { return r.writes[max(len(r.writes)-64, 0):] }

// isFamiliar reports whether an earlier empty echo has changed the same fields as w. If none has, w may have
// changed nothing, and been answered with the version of a user who has just stamped the object to run it now.
func (r *Row) isFamiliar(w *write) bool {
	return slices.ContainsFunc(r.lately(), func(old write) bool { return old.shape == w.shape && old.Version != w.Version })
}

func (r *Row) isEmpty(w *write, before, after client.Object, own bool) bool {
	if _, partial := after.(*metav1.PartialObjectMetadata); partial {
		return false // the rest of it may have brought news
	}
	now, previous := contentOf(after), r.find(VersionOf(before))
	same := slices.ContainsFunc(r.lately(), func(old write) bool { return old.content == now })
	switch {
	case previous == nil:
		same = same && contentOf(before) == now // to write old content over another writer's is news
	case previous.content == 0:
		same = same || contentOf(before) == now // which the key has written, though a predicate may have refused its echo
	}
	w.content = now
	followsSpec := previous != nil && (previous.ofSpec || previous.followsSpec && previous.run == w.run)
	if !same && (!own || w.ending == Succeeded && !followsSpec) {
		return false
	}
	d := differenceOf(before, after)
	if len(d.paths) == 0 || !same && (d.outsideStatus || w.ending == Requeued && !followsSpec && d.beyondWording) {
		return false
	}
	w.shape, w.followsSpec, w.ofSpec = d.shape, followsSpec, own && before.GetGeneration() != after.GetGeneration()
	r.name(d.paths)
	return true
}

// name keeps the latest paths.
func (r *Row) name(paths []string) {
	r.fields = append(slices.DeleteFunc(r.fields, func(old string) bool { return slices.Contains(paths, old) }), paths...)
	r.fields = slices.Delete(r.fields, 0, max(len(r.fields)-maxPaths, 0))
}

// A Loop is a key whose runs keep causing each other.
type Loop struct {
	Empty  bool // they bring no news. Otherwise the key may be making progress, or fighting another controller.
	Since  time.Time
	Runs   int
	Fields []string // the paths of those that have changed, sorted
}

// Loop returns the one that the key is in, if any.
func (r *Row) Loop() (Loop, bool) {
	empty := r.empties > loopAfter
	if !empty && r.runs < restlessAfter {
		return Loop{}, false
	}
	return Loop{Empty: empty, Since: r.start, Runs: r.runs, Fields: slices.Sorted(slices.Values(r.fields))}, true
}
