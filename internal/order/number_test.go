package order

import (
	"math/rand/v2"
	"testing"
)

func TestEachTurnGoesToTheLowestNumberOfItsGroupsHighestPriority(t *testing.T) {
	type place struct {
		group    Group
		priority int
		number   int64
	}
	for _, groups := range [][]Group{{NoGroup}, {1, 2, 3}} {
		r, o, waiting := rand.New(rand.NewPCG(1, 2)), New(len(groups) > 1), map[int32]place{}
		o.UseNumbers()
		o.Share(false)
		for step, number := range r.Perm(20_000) {
			slot, to := r.Int32N(400), r.Int32N(400)
			p, taken := waiting[slot]
			switch _, occupied := waiting[to]; {
			case !taken:
				p = place{groups[r.IntN(len(groups))], r.IntN(3), int64(number + 1)}
				if o.Insert(slot, p.priority, Quick, p.number); p.group != NoGroup {
					o.Assign(slot, p.group, p.priority, Quick)
				}
				waiting[slot] = p
			case !occupied:
				o.MoveKey(slot, to)
				delete(waiting, slot)
				waiting[to] = p
			case r.IntN(4) == 0:
				o.Remove(slot, Quick)
				delete(waiting, slot)
			default:
				slot = o.Next(Quick)
				o.Take(slot, Quick)
				p = waiting[slot]
				delete(waiting, slot)
				for _, other := range waiting {
					if other.priority > p.priority || other.priority == p.priority && other.group == p.group && other.number < p.number {
						t.Fatalf("step %d: %+v has passed %+v", step, p, other)
					}
				}
				if o.NumberOf(slot) != 0 || o.numbers.priorities.Get(slot) != 0 {
					t.Fatalf("step %d: a key that has left keeps its number or its priority", step)
				}
			}
		}
	}
}
