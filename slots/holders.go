package slots

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/wakeq/wakeq/internal/table"
)

// A Slot is a name, and how many keys may hold it at one time.
type Slot struct {
	Name string
	// Limit is its number of places; 0 is one. The Limit of the latest call that names the
	// slot counts. A lower one takes no place from a holder.
	Limit int
}

// ErrHolding is what [Holders.Acquire] wraps for a key that holds some slots and asks for others.
// To wait for those could deadlock, and to give up the first could put two keys to work on one thing.
var ErrHolding = errors.New("a key that holds slots must release them before it asks for others")

// Holders are the keys of one queue, as users of a Set. Equal keys of two Holders have nothing
// to do with each other. Its methods are safe for concurrent use, and never wait for a place.
type Holders[K comparable] struct {
	set    *Set
	wake   func(K)
	claims table.Table[K, *claim] // guarded by set.mu
	inUse  atomic.Bool            // whether there is any, so that a queue with none takes no lock
}

// NewHolders returns a queue's way into set. It panics if set or wake is nil.
//
// wake should run the key, as a queue's Add does. It is called with no lock held, by whichever
// call frees the key's last place, which may be one on other Holders, or by a timer. So do not call the methods
// that change a Set under a lock that a wake takes, such as from a callback of the queue.
func NewHolders[K comparable](set *Set, wake func(K)) *Holders[K] {
	if set == nil || wake == nil {
		panic("slots: NewHolders' set or wake is nil")
	}
	set.ready.Do(func() { set.lines = table.New[string, *line]() })
	return &Holders[K]{set: set, wake: wake, claims: table.New[K, *claim]()}
}

// Acquire reports whether key holds a place in each of the slots, and takes them if it can.
// They are the key's until Release. A name that is given twice counts once.
//
// Otherwise key stands in line, and is woken once its places have been set aside. If it is slow to
// ask again they pass to the next, and it has its turn back when it does ask. Asking again is harmless,
// so call Acquire on every run. A waiter that asks for other names goes to the back of their lines.
//
// It returns an error, and changes nothing, if key holds slots and asks for one more
// ([ErrHolding]), if a Limit is negative, or if key is not equal to itself.
func (h *Holders[K]) Acquire(key K, slots ...Slot) (bool, error) {
	slots, err := checked(key, slots)
	if err != nil {
		return false, err
	}
	s := h.set
	s.mu.Lock()
	defer s.unlock()
	c := h.find(key)
	switch {
	case c != nil && c.held && !c.has(slots):
		return false, fmt.Errorf("slots: asking for %q with %q held: %w", names(slots), names(c.slots()), ErrHolding)
	case c != nil && c.held:
		s.setLimits(slots)
		return true, nil
	case c != nil && c.is(slots):
		s.setLimits(slots)
		if c.absent {
			s.leave(c)
			s.enter(c, false)
		}
	case len(slots) == 0:
		h.drop(key)
		return true, nil
	default:
		c = h.replace(key, slots, false)
	}
	s.settle()
	if s.mayTake(c) {
		c.withdrawOffer()
		s.leave(c)
		s.enter(c, true)
		c.since = time.Now()
	}
	return c.held, nil
}

// Restore makes key hold the slots at once, even over their Limits, in place of whatever it
// held or waited for. It is for an operation that is in flight already, as after a restart.
// Places that were set aside for other keys are taken back if need be, and those keys are
// woken again in their turn.
//
// It returns an error, and changes nothing, if a Limit is negative or key is not equal to itself.
func (h *Holders[K]) Restore(key K, slots ...Slot) error {
	slots, err := checked(key, slots)
	if err != nil {
		return err
	}
	h.set.mu.Lock()
	defer h.set.unlock()
	switch c := h.find(key); {
	case len(slots) == 0:
		h.drop(key)
	case c != nil && c.held && c.is(slots):
		h.set.setLimits(slots)
	default:
		h.replace(key, slots, true)
	}
	return nil
}

// Release gives up all that key holds or waits for, if anything.
func (h *Holders[K]) Release(key K) {
	if !h.inUse.Load() {
		return
	}
	h.set.mu.Lock()
	defer h.set.unlock()
	h.drop(key)
}

func (h *Holders[K]) find(key K) *claim {
	if _, cell := h.claims.Lookup(key); cell != nil {
		return cell.Val
	}
	return nil
}

func (h *Holders[K]) drop(key K) {
	if c := h.find(key); c != nil {
		h.set.leave(c)
		h.claims.Discard(key)
		h.inUse.Store(h.claims.Len() > 0)
	}
}

// replace gives key a new claim, in place of any that it has.
func (h *Holders[K]) replace(key K, slots []Slot, held bool) *claim {
	_, cell := h.claims.Put(key)
	if cell.Val != nil {
		h.set.leave(cell.Val)
	}
	h.set.turns++
	c := &claim{tickets: make([]ticket, len(slots)), turn: h.set.turns, since: time.Now(), wake: func() { h.wake(key) }}
	for i, slot := range slots {
		c.tickets[i] = ticket{claim: c, line: h.set.line(slot)}
	}
	h.set.enter(c, held)
	cell.Val = c
	h.inUse.Store(true)
	return c
}

// setLimits is for slots that are in use.
func (s *Set) setLimits(slots []Slot) {
	for _, slot := range slots {
		s.line(slot)
	}
}

// has reports whether each of the slots is one of c's.
func (c *claim) has(slots []Slot) bool {
	for _, slot := range slots {
		byName := func(t ticket, name string) int { return strings.Compare(t.line.name, name) }
		if _, found := slices.BinarySearchFunc(c.tickets, slot.Name, byName); !found {
			return false
		}
	}
	return true
}

// is reports whether c is for exactly these slots.
func (c *claim) is(slots []Slot) bool { return len(slots) == len(c.tickets) && c.has(slots) }

// checked returns a copy of the slots, by name and with the first of each.
func checked[K comparable](key K, slots []Slot) ([]Slot, error) {
	if key != key { //nolint:gocritic,staticcheck // NaN
		return nil, errors.New("slots: the key is not equal to itself")
	}
	for _, slot := range slots {
		if slot.Limit < 0 {
			return nil, fmt.Errorf("slots: the Limit of %q is %d, and must not be negative", slot.Name, slot.Limit)
		}
	}
	slots = slices.Clone(slots)
	slices.SortStableFunc(slots, func(a, b Slot) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(slots, func(a, b Slot) bool { return a.Name == b.Name }), nil
}

func names(slots []Slot) []string {
	all := make([]string, len(slots))
	for i, slot := range slots {
		all[i] = slot.Name
	}
	return all
}
