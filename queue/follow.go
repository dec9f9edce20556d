package queue

import (
	"math"

	"github.com/wakeq/wakeq/internal/machine"
	"github.com/wakeq/wakeq/internal/table"
)

// followers are those who wait for something to happen to one key. They act on the machine's Notices.
type followers[K comparable] struct {
	awaited  table.Table[K, *progress]
	contexts table.Table[K, func(error)] // what cancels those of a key's run
	closed   chan struct{}               // at shutdown; nil until someone awaits a key
}

func newFollowers[K comparable]() followers[K] {
	return followers[K]{awaited: table.New[K, *progress](), contexts: table.New[K, func(error)]()}
}

func (q *core[K]) tellFollowers() {
	for _, n := range q.m.Notices {
		if _, c := q.contexts.Lookup(n.Key); c != nil {
			var cause error
			if n.What == machine.RunInterrupted {
				cause = ErrInterrupted
			}
			c.Val(cause)
			q.contexts.Discard(n.Key)
		}
		if _, c := q.awaited.Lookup(n.Key); c != nil && !q.m.Closed() { // after shutdown, no wait ends well
			c.Val.note(n.What)
			if n.What == machine.NothingOwed {
				q.awaited.Discard(n.Key)
			}
		}
	}
	clear(q.m.Notices)
	q.m.Notices = q.m.Notices[:0]
}

func (f *followers[K]) cancelWithRun(key K, cancel func(error)) {
	_, c := f.contexts.Put(key)
	earlier := c.Val
	if earlier == nil {
		c.Val = cancel
		return
	}
	c.Val = func(cause error) {
		cancel(cause)
		earlier(cause)
	}
}

// progress counts the runs of a key for as long as anyone awaits it. All its waiters share one.
type progress struct {
	waiters   int
	ended     int           // runs
	succeeded int           // the number of the last that has, from 1; MaxInt once the key is owed nothing
	advanced  chan struct{} // closed when succeeded next changes; nil unless someone blocks
}

func (p *progress) note(what machine.Happening) {
	switch what {
	case machine.RunInterrupted:
		return
	case machine.RunFailed:
		p.ended++
		return
	case machine.RunSucceeded:
		p.ended++
		p.succeeded = p.ended
	case machine.NothingOwed:
		p.succeeded = math.MaxInt
	}
	if p.advanced != nil {
		close(p.advanced)
		p.advanced = nil
	}
}

// A ticket is one wait for one key.
type ticket[K comparable] struct {
	key      K
	progress *progress
	run      int // the number of the first run that counts
}

// newTicket is for a key that the machine has just begun to watch. The ticket must go to returnTicket.
func (q *core[K]) newTicket(key K, debt machine.Debt) ticket[K] {
	q.tellFollowers() // of what came before
	_, c := q.awaited.Put(key)
	if c.Val == nil {
		c.Val = new(progress)
	}
	c.Val.waiters++
	t := ticket[K]{key, c.Val, c.Val.ended + 1}
	if debt.Running && debt.Pending {
		t.run++ // the one in progress started too early to serve that
	}
	return t
}

// pending returns nil if the wait is over, and otherwise a channel that is closed when it may be.
func (t ticket[K]) pending() <-chan struct{} {
	p := t.progress
	if p.succeeded >= t.run {
		return nil
	}
	if p.advanced == nil {
		p.advanced = make(chan struct{})
	}
	return p.advanced
}

func (f *followers[K]) returnTicket(t ticket[K]) {
	p := t.progress
	p.waiters--
	if p.waiters == 0 && p.succeeded != math.MaxInt {
		f.awaited.Discard(t.key)
	}
}
