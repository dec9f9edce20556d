package slots_test

import (
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wakeq/wakeq/slots"
)

// A bell keeps the keys that have been woken.
type bell struct {
	mu    sync.Mutex
	woken []int
}

func (b *bell) ring(key int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.woken = append(b.woken, key)
}

// after lets d pass, and returns the keys that have been woken since it last did.
func (b *bell) after(d time.Duration) (woken []int) {
	time.Sleep(d)
	synctest.Wait()
	b.mu.Lock()
	defer b.mu.Unlock()
	woken, b.woken = b.woken, nil
	return woken
}

func (b *bell) want(t *testing.T, d time.Duration, want ...int) {
	t.Helper()
	if got := b.after(d); !slices.Equal(got, want) {
		t.Fatalf("%v were woken, want %v", got, want)
	}
}

// lineOf has the keys from 1 to n wait for a, and then frees it.
func lineOf(t *testing.T, n int) (*slots.Holders[int], *bell) {
	bell := new(bell)
	h := slots.NewHolders(new(slots.Set), bell.ring)
	for key := range n + 1 {
		acquire(t, h, key, key == 0, a)
	}
	h.Release(0)
	bell.want(t, 0, 1)
	return h, bell
}

func TestAKeyThatDoesNotComeLosesTheOfferAndKeepsItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, bell := lineOf(t, 4)
		bell.want(t, 24*time.Second)
		bell.want(t, time.Second, 2)
		acquire(t, h, 2, true, a)
		h.Release(2)
		bell.want(t, 0, 3) // it costs the line no second wait
		acquire(t, h, 3, true, a)
		acquire(t, h, 1, false, a)
		h.Release(3)
		bell.want(t, 0, 1)
		bell.want(t, 25*time.Second, 4)
		acquire(t, h, 1, true, a) // late, and still before the next
		acquire(t, h, 4, false, a)
	})
}

func TestAnyNumberOfKeysThatDoNotComeArePassedWithinAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, bell := lineOf(t, 1000)
		if woken := bell.after(time.Minute); len(woken) != 999 {
			t.Fatalf("%d were woken", len(woken))
		}
		acquire(t, h, 1000, true, a)
	})
}

func TestAPlaceThatHasLongBeenOnOfferGoesToWhoeverAsks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, bell := lineOf(t, 1000)
		bell.want(t, 29*time.Second, 2)
		acquire(t, h, 500, false, a)
		bell.want(t, 2*time.Second)
		acquire(t, h, 500, true, a)
		acquire(t, h, 2, false, a)
		bell.want(t, time.Hour)
	})
}

func TestNoPlaceIsGivenUntilEachWithholdIsOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var set slots.Set
		bell, two := new(bell), slots.Slot{Name: "two", Limit: 2}
		end := set.Withhold(time.Hour)
		set.Withhold(time.Minute)
		h := slots.NewHolders(&set, bell.ring)
		acquire(t, h, 1, false, two)
		acquire(t, h, 2, false, two)
		if err := h.Restore(3, two); err != nil {
			t.Fatal(err)
		}
		acquire(t, h, 3, true, two)
		end()
		end()
		bell.want(t, 59*time.Second)
		bell.want(t, time.Second, 1)
		acquire(t, h, 1, true, two)
		end = set.Withhold(time.Hour)
		h.Release(3)
		bell.want(t, time.Minute)
		end()
		bell.want(t, 0, 2)
	})
}

func TestKeysThatComeLateKeepEveryLimitAndAreAllServed(t *testing.T) {
	all := []slots.Slot{{Name: "a", Limit: 1}, {Name: "b", Limit: 2}, {Name: "c", Limit: 3}}
	for seed := range uint64(200) {
		synctest.Test(t, func(t *testing.T) {
			random, bell := rand.New(rand.NewPCG(seed, 0)), new(bell)
			h := slots.NewHolders(new(slots.Set), bell.ring)
			holding, waiting, woken := map[int]bool{}, map[int]bool{}, map[int]bool{}
			wants := func(key, i int) bool { return (key%7+1)>>i&1 == 1 }
			release := func(key int) {
				h.Release(key)
				delete(holding, key)
				delete(waiting, key)
				delete(woken, key)
			}
			ask := func(key int) {
				var asked []slots.Slot
				for i, slot := range all {
					if wants(key, i) {
						asked = append(asked, slot)
					}
				}
				delete(woken, key)
				if held, _ := h.Acquire(key, asked...); held {
					holding[key] = true
				}
				waiting[key] = true
				for i, slot := range all {
					n := 0
					for holder := range holding {
						if wants(holder, i) {
							n++
						}
					}
					if n > slot.Limit {
						t.Fatalf("seed %d: %v has %d holders", seed, slot, n)
					}
				}
			}
			hear := func(d time.Duration) {
				for _, key := range bell.after(d) {
					woken[key] = true
				}
			}
			for range 200 {
				if key := random.IntN(12); random.IntN(3) == 0 {
					release(key)
				} else {
					ask(key)
				}
				hear(time.Duration(random.IntN(15)) * time.Second)
			}
			// From now on only a key that has been woken asks, so a lost wake leaves one waiting.
			for range 50 {
				for key := range 12 {
					if woken[key] {
						ask(key)
					}
					if holding[key] {
						release(key)
					}
					hear(0)
				}
			}
			if len(waiting) > 0 {
				t.Fatalf("seed %d: %v still wait", seed, waiting)
			}
		})
	}
}
