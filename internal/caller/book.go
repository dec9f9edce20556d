package caller

import (
	"time"

	"github.com/wakeq/wakeq/internal/mono"
	"github.com/wakeq/wakeq/internal/table"
)

// A Note says who has asked for a run, and on which of the queue's triggers.
type Note struct {
	By      ID
	Trigger uint8
}

// Notes are the first four different notes of one run. The unused ones are zero, and come last.
type Notes [4]Note

func (all *Notes) add(n Note) {
	for i := range all {
		if all[i] == n || all[i].By == 0 {
			all[i] = n
			return
		}
	}
}

// only returns those whose trigger is in a set, which has a bit for each.
func (all Notes) only(triggers uint32) (kept Notes) {
	for _, n := range all {
		if n.By != 0 && triggers>>n.Trigger&1 != 0 {
			kept.add(n)
		}
	}
	return kept
}

// A page is what a Book has of one key.
type page struct {
	due Notes // of its events and firings

	// Only AddAfter and AddRateLimited note a timer. Other calls may move or cancel it
	// unseen, so the note counts only while the queue has that very deadline.
	timers    [2]Note
	deadlines [2]mono.Time

	forgot bool // Forget has been called since the key's last hand-out
}

// fire makes the timers that have come by now due, but drops those from before a time.
func (p *page) fire(from, now mono.Time) {
	for i, n := range p.timers {
		if n.By != 0 && p.deadlines[i] <= now {
			p.timers[i] = Note{}
			if p.deadlines[i] >= from {
				p.due.add(n)
			}
		}
	}
}

// A Book keeps the notes of one queue's keys that are not Idle. It does not lock.
type Book[K comparable] struct {
	pages table.Table[K, page]

	// The last runs that ended in Done alone. A worker may call AddRateLimited after that, and not before.
	open     [16]openRun[K]
	nextOpen uint8
	opened   int // how many of them are in use
}

type openRun[K comparable] struct {
	key  K
	end  mono.Time
	used bool
}

// afterDone is how soon an AddRateLimited must follow a Done to be taken for the same worker's.
const afterDone = time.Second

// NewBook returns an empty Book.
func NewBook[K comparable]() *Book[K] { return &Book[K]{pages: table.New[K, page]()} }

func (b *Book[K]) find(key K) *page {
	if _, cell := b.pages.Lookup(key); cell != nil {
		return &cell.Val
	}
	return nil
}

func (b *Book[K]) put(key K) *page {
	_, cell := b.pages.Put(key)
	return &cell.Val
}

// Event notes an event.
func (b *Book[K]) Event(key K, n Note) { b.put(key).due.add(n) }

// Facts are what the queue has of a key.
type Facts struct {
	Pending uint32       // the triggers of its events and firings, a bit for each
	Armed   [2]mono.Time // the deadlines of the two timers, by TimerIndex
}

// TimerIndex tells the triggers of AddAfter and AddRateLimited apart, whose numbers are adjacent.
func TimerIndex(trigger uint8) uint8 { return trigger % 2 }

// revise drops the notes of what the key no longer has.
func (p *page) revise(now mono.Time, f Facts) {
	p.fire(-mono.Never, now)
	for i := range p.timers {
		if p.deadlines[i] != f.Armed[i] {
			p.timers[i] = Note{}
		}
	}
	p.due = p.due.only(f.Pending)
}

// Timer notes a call that has asked for a deadline. It has set the timer if that is now armed for the same time.
func (b *Book[K]) Timer(key K, n Note, now, asked mono.Time, f Facts) {
	p, i := b.put(key), TimerIndex(n.Trigger)
	p.revise(now, f)
	switch {
	case asked <= now:
		p.due.add(n)
	case asked == f.Armed[i] && p.timers[i].By == 0:
		p.timers[i], p.deadlines[i] = n, asked
	}
}

// Revise brings a key's notes up to date. It returns those of its events and firings, and those of its timers.
func (b *Book[K]) Revise(key K, now mono.Time, f Facts) (due, timers Notes) {
	p := b.find(key)
	if p == nil {
		return due, timers
	}
	p.revise(now, f)
	for _, n := range p.timers {
		if n.By != 0 {
			timers.add(n)
		}
	}
	return p.due, timers
}

// Start takes the notes that a run serves. If it serves firings, the first was for the deadline given.
func (b *Book[K]) Start(key K, reason uint32, deadline, now mono.Time) (served Notes) {
	b.closeRun(key)
	p := b.put(key)
	p.fire(deadline, now)
	served, p.due, p.forgot = p.due.only(reason), Notes{}, false
	return served
}

// Forget notes a call of Forget.
func (b *Book[K]) Forget(key K) {
	b.closeRun(key)
	if p := b.find(key); p != nil {
		p.forgot = true
	}
}

// Forgot reports whether Forget has been called since key's last hand-out.
func (b *Book[K]) Forgot(key K) bool {
	p := b.find(key)
	return p != nil && p.forgot
}

// Drop forgets a key that has become Idle.
func (b *Book[K]) Drop(key K) { b.pages.Discard(key) }

// Done notes a run that has ended with neither a Forget nor a retry.
func (b *Book[K]) Done(key K, now mono.Time) {
	r := &b.open[int(b.nextOpen)%len(b.open)]
	if !r.used {
		b.opened++
	}
	*r = openRun[K]{key, now, true}
	b.nextOpen++
}

// Retry reports whether an AddRateLimited follows such a run, which has therefore failed.
func (b *Book[K]) Retry(key K, now mono.Time) bool {
	r := b.closeRun(key)
	return r.used && now.Since(r.end) < afterDone
}

func (b *Book[K]) closeRun(key K) (r openRun[K]) {
	for i := 0; i < len(b.open) && b.opened > 0; i++ {
		if b.open[i].used && b.open[i].key == key {
			r, b.open[i] = b.open[i], r
			b.opened--
			break
		}
	}
	return r
}
