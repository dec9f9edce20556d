package order

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// A rig is an Order whose keys are always Ready: each is pushed again after its turn.
type rig struct {
	Order
	keys   []key // by slot
	limits map[Group]*Limit
	pushes int64
}

type key struct {
	name     string
	group    Group
	priority int
	kind     Kind
	takes    time.Duration
}

// newRig confines the groups that are named.
func newRig(keys []key, confined ...Group) *rig {
	r := &rig{Order: New(keys[0].group != NoGroup), keys: keys, limits: map[Group]*Limit{}}
	if slices.ContainsFunc(keys, func(k key) bool { return k.kind == Slow }) {
		r.UseNumbers()
	}
	for _, g := range confined {
		r.limits[g] = new(Limit)
		r.Confine(g, 0, r.limits[g])
	}
	for slot := range keys {
		r.push(int32(slot))
	}
	return r
}

func (r *rig) push(slot int32) {
	k := r.keys[slot]
	r.pushes++
	if r.Numbered() {
		r.Insert(slot, k.priority, k.kind, r.pushes)
	} else {
		r.Push(slot, k.priority)
	}
	if k.group != NoGroup {
		r.Assign(slot, k.group, k.priority, k.kind)
	}
}

func (r *rig) turn(most Kind) int32 {
	slot := r.Next(most)
	g := r.Take(slot, r.keys[slot].kind)
	if r.Timed() {
		r.Charge(g, r.Account(), r.keys[slot].takes)
	}
	r.push(slot)
	return slot
}

func (r *rig) wantTurns(t *testing.T, most Kind, want string) {
	t.Helper()
	got := ""
	for range want {
		got += r.keys[r.turn(most)].name
	}
	if got != want {
		t.Errorf("the turns are %s, want %s", got, want)
	}
}

func TestKeysAreFirstInFirstOut(t *testing.T) {
	newRig([]key{{name: "a"}, {name: "b"}, {name: "c"}}).wantTurns(t, Slow, "abcabc")
}

func TestGroupsTakeTurnsHoweverManyKeysTheyHave(t *testing.T) {
	keys := []key{{name: "a", group: 1}, {name: "b", group: 1}, {name: "c", group: 1}, {name: "x", group: 2}}
	newRig(keys).wantTurns(t, Slow, "axbxcxax")
	newRig(keys, 1).wantTurns(t, Slow, "axbxcxax")
}

func TestLowerLevelsGetEveryEighthTurnFromTheTopDown(t *testing.T) {
	r := newRig([]key{{name: "c", priority: -1}, {name: "b"}, {name: ".", priority: 1}})
	r.wantTurns(t, Slow, ".......b.......c.......b")
}

func TestALowerLevelWaitsUntilHigherOnesHaveHadSevenTimesItsTime(t *testing.T) {
	keys := []key{{name: "L", group: 1, priority: -1, takes: 3 * time.Second}, {name: ".", group: 1, takes: 2 * time.Second}}
	for _, r := range []*rig{newRig(keys), newRig(keys, 1)} {
		r.wantTurns(t, Slow, ".......L...........L...........L")
	}
}

func TestALimitStandsAtItsTopAndHasItsOwnEighthTurn(t *testing.T) {
	r := newRig([]key{{name: "p", group: 1, priority: -1}, {name: "e", group: 1}, {name: ".", group: 2}}, 1)
	r.wantTurns(t, Slow, "e.e.e.e.e.e.e.p")
}

func TestAClosedLimitKeepsItsPlaceUnlessItIsSentBack(t *testing.T) {
	for want, sendBack := range map[string]bool{"abc": false, "bca": true} {
		r := newRig([]key{{name: "a", group: 1}, {name: "b", group: 2}, {name: "c", group: 3}}, 1)
		r.Set(r.limits[1], State{Closed: true})
		r.wantTurns(t, Slow, "bcbc")
		if sendBack {
			r.SendBack(r.limits[1])
		}
		r.Set(r.limits[1], State{})
		r.wantTurns(t, Slow, want)
	}
}

func TestASharedLimitServesItsGroupsByPriority(t *testing.T) {
	r := newRig([]key{{name: "a", group: 1, priority: -1}, {name: "b", group: 2}, {name: ".", group: 3}}, 1, 2)
	var shared Limit
	r.Set(r.limits[1], State{Parent: &shared})
	r.Set(r.limits[2], State{Parent: &shared})
	r.wantTurns(t, Slow, "b.b.b.b.b.b.b.a")
	r.Set(&shared, State{Closed: true})
	r.wantTurns(t, Slow, "...")
}

func TestSlowAndSuspectKeysWaitForRoomAndAreThenInOneLineWithTheOthers(t *testing.T) {
	r := newRig([]key{{name: "S", group: 1, kind: Slow}, {name: "q", group: 1}, {name: "?", group: 2}}, 1, 2)
	r.Set(r.limits[2], State{Suspect: true})
	r.wantTurns(t, Quick, "qqq")
	r.wantTurns(t, Slow, "S?q?S?q?")
}

func TestRandomChangesKeepTheCountsAndServeOnlyWhoMayStart(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		keys := make([]key, 30)
		for i := range keys {
			keys[i] = key{group: Group(1 + random.IntN(6)), priority: random.IntN(4)}
			if keys[i].group <= 4 {
				keys[i].kind = Kind(random.IntN(2))
			}
		}
		keys[0] = key{group: 6} // so that some key may always start
		r, shared := newRig(keys, 1, 2, 3, 4), new(Limit)
		for range 200 {
			parent := []*Limit{nil, shared}[random.IntN(2)]
			r.Set(r.limits[Group(1+random.IntN(4))], State{Parent: parent, Closed: random.IntN(3) == 0, Suspect: random.IntN(3) == 0})
			r.Set(shared, State{Closed: random.IntN(3) == 0})
			moved := int32(random.IntN(len(keys)))
			r.Remove(moved, keys[moved].kind)
			keys[moved].priority = random.IntN(4)
			r.push(moved)
			r.checkTurn(t, Kind(random.IntN(2)))
		}
	}
}

func (r *rig) checkTurn(t *testing.T, most Kind) {
	var closedIn, slow int
	var mayStart []int32
	r.Check(func(slot int32, g Group, _ bool, _ int, kind Kind) {
		closed := false
		for l := r.limits[g]; l != nil; l = l.State().Parent {
			closed = closed || l.State().Closed
			if l.State().Suspect {
				kind = Slow
			}
		}
		if closed {
			closedIn++
			return
		}
		if kind == Slow {
			slow++
		}
		if kind <= most {
			mayStart = append(mayStart, slot)
		}
	})
	if r.ClosedIn() != closedIn || r.Slow() != slow {
		t.Fatalf("%d keys are closed in and %d slow, want %d and %d", r.ClosedIn(), r.Slow(), closedIn, slow)
	}
	if slot := r.turn(most); !slices.Contains(mayStart, slot) {
		t.Fatalf("%+v has had a turn, and may not start", r.keys[slot])
	}
}
