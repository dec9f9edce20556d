package kit_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq/kit"
	"github.com/wakeq/wakeq/queue"
	"github.com/wakeq/wakeq/slots"
)

// A fleet is a reconciler that waits for one Secret to be ready, and then for slots, in which it makes
// an operation of two runs. While the weather is bad, any run may fail or panic, before or after it asks.
type fleet struct {
	*stage
	mu       sync.Mutex
	rng      *rand.Rand
	bad      bool
	inFlight map[string]types.UID
	finished map[types.UID]bool
	working  gauge
}

var fleetSlots = []slots.Slot{{Name: "a", Limit: 1}, {Name: "b", Limit: 2}, {Name: "c", Limit: 1}}

const fleetKeys, fleetSecrets = 8, 3

func slotsOfKey(key int) (wanted []slots.Slot, names []string) {
	for i, slot := range fleetSlots {
		if (key%7+1)>>i&1 == 1 {
			wanted, names = append(wanted, slot), append(names, slot.Name)
		}
	}
	return wanted, names
}

func (f *fleet) stumble(ctx context.Context) error {
	f.mu.Lock()
	dice, takes := f.rng.IntN(12), time.Duration(f.rng.IntN(3))*time.Second
	if !f.bad {
		dice = -1
	}
	f.mu.Unlock()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(takes):
	}
	if dice == 0 {
		panic(errDown)
	}
	return map[int]error{1: errDown, 2: queue.RetryAfter(3*time.Second, nil)}[dice]
}

func (f *fleet) Reconcile(ctx context.Context, req reconcile.Request) (r reconcile.Result, _ error) {
	run, o, key := kit.RunFrom(ctx), &appsv1.Deployment{}, keyIn(req.Name)
	found := f.GetCache().Get(ctx, req.NamespacedName, o) == nil
	if err := f.stumble(ctx); err != nil {
		return r, err
	}
	f.mu.Lock()
	finished, inFlight := f.finished[o.UID], f.inFlight[req.Name] == o.UID
	f.mu.Unlock()
	if !found || finished {
		return r, nil
	}
	if token := secretIn(strconv.Itoa(key % fleetSecrets)); !inFlight && (!f.read(ctx, token) || token.Type != "ready") {
		if err := f.stumble(ctx); err != nil {
			return r, err
		}
		run.Release() // what an earlier object of this name may have left
		return r, run.WakeOn(token)
	}
	wanted, names := slotsOfKey(key)
	if held, err := run.Acquire(wanted...); !held {
		return r, err
	}
	f.working.add(1, names...)
	err := func() error {
		defer f.working.add(-1, names...)
		return f.stumble(ctx)
	}()
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case err != nil:
	case inFlight:
		f.finished[o.UID] = true
		run.Release()
	default:
		f.inFlight[req.Name], r.RequeueAfter = o.UID, 5*time.Second
	}
	return r, err
}

func TestNoWakeUpIsLostAndNoSlotLeaksOrIsGivenTwiceInRandomStories(t *testing.T) {
	for seed := *firstTale; seed < *firstTale+*tales && !t.Failed(); seed++ {
		rng := rand.New(rand.NewPCG(seed, 1))
		mode, withKit, heedsDeletions := modes[max(rng.IntN(4)-1, 0)], rng.IntN(3) > 0, rng.IntN(2) == 0
		t.Run(fmt.Sprint("tale=", seed), func(t *testing.T) {
			inWorld(t, func(s *stage, w *world) {
				f := &fleet{stage: s, rng: rand.New(rand.NewPCG(seed, 2)), bad: true, inFlight: map[string]types.UID{}, finished: map[types.UID]bool{}}
				options := controller.Options{MaxConcurrentReconciles: 1 + rng.IntN(6)}
				if filter := (predicate.Funcs{DeleteFunc: func(event.DeleteEvent) bool { return heedsDeletions }}); withKit {
					s.check(kit.ControllerManagedBy(s).For(app("")).WithEventFilter(filter).WithOptions(options).
						WithQueueConfig(queueConfig{Interrupts: []string{"edit"}}).Complete(f))
				} else {
					s.check(builder.ControllerManagedBy(s).For(app("")).WithOptions(options).Complete(f))
				}
				s.startOn(s)
				s.read(s.t.Context(), secret("")) // a world's informer must not start during a change
				f.weather(w, rng)
			}, kit.WithMode(mode))
		})
	}
}

// weather plays the story, and then checks that every object that is left gets its operation made.
func (f *fleet) weather(w *world, rng *rand.Rand) {
	live, uids := map[int]*appsv1.Deployment{}, 0
	create := func(key int) {
		uids++
		live[key] = app(strconv.Itoa(key))
		live[key].UID = types.UID(strconv.Itoa(uids))
		w.put(live[key])
	}
	ready := func(n int) {
		token := secretIn(strconv.Itoa(n))
		token.Type = "ready"
		w.put(token)
	}
	for range 150 {
		time.Sleep(time.Duration(rng.IntN(3)) * time.Second)
		switch key, dice := rng.IntN(fleetKeys), rng.IntN(8); {
		case dice < 2:
			create(key) // which may replace one
		case dice == 2 && live[key] != nil:
			w.put(live[key], edited)
		case dice <= 4:
			w.delete(app(strconv.Itoa(key)))
			delete(live, key)
		case dice == 5:
			ready(key % fleetSecrets)
		case dice == 6:
			w.put(secretIn(strconv.Itoa(key % fleetSecrets)))
		default:
			w.delete(secretIn(strconv.Itoa(key % fleetSecrets)))
		}
	}
	f.mu.Lock()
	f.bad = false
	f.mu.Unlock()
	for n := range fleetSecrets {
		ready(n)
	}
	f.until(time.Hour)
	create(6 + 7*fleetKeys) // it needs a place in every slot
	f.until(2 * time.Hour)

	f.mu.Lock()
	defer f.mu.Unlock()
	for key, o := range live {
		if !f.finished[o.UID] {
			f.t.Errorf("key %d still waits", key)
		}
	}
	for _, slot := range fleetSlots {
		if most := f.working.most[slot.Name]; most == 0 || most > slot.Limit {
			f.t.Errorf("slot %s of %d places had %d runs at work", slot.Name, slot.Limit, most)
		}
	}
}
