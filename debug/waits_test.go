package debug_test

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wakeq/wakeq/debug"
	"github.com/wakeq/wakeq/queue"
	"github.com/wakeq/wakeq/slots"
)

func TestAnIdleKeyThatWaitsForObjectsIsKnownAndSaysForWhich(t *testing.T) {
	waits := map[name][]string{{"shop", "web"}: {"Secret shop/tls", "<x-a>"}}
	r := newRig(t, queue.Config[name]{}, debug.Options[name]{Waits: maps.All(waits)})
	want(t, r.field("key=shop/web", "key.known", "key.objects"), "true [Secret shop/tls <x-a>]")
	for _, parameters := range []string{"", "key=shop/web", "show=waits", "search=we"} {
		r.says(parameters, "when Secret shop/tls or <x-a> changes")
		want(t, strings.Contains(r.page(parameters), "<x-a"), "false")
	}
	r.says("", "1 key waits for objects or slots")
	r.AddAfter(name{"shop", "web"}, time.Hour)
	r.says("key=shop/web", "in 1h, for after ; also when Secret shop/tls")
}

func TestASlotHasItsHoldersAndItsLineFromEveryQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var set slots.Set
		mine, theirs := slots.NewHolders(&set, func(string) {}), slots.NewHolders(&set, func(int) {})
		r := newRig(t, queue.Config[string]{}, debug.Options[string]{Slots: mine})
		defer debug.Register(r.h, "other", queue.New(queue.Config[int]{}), debug.Options[int]{Slots: theirs})()
		uploads := slots.Slot{Name: "uploads", Limit: 2}
		ask := func(_ bool, err error) {
			if err != nil {
				t.Fatal(err)
			}
			time.Sleep(20 * time.Second)
		}
		ask(theirs.Acquire(7, uploads, slots.Slot{Name: "only theirs"}))
		ask(mine.Acquire("holds", uploads))
		ask(mine.Acquire("first", uploads, slots.Slot{Name: "<x-a>"}))
		ask(mine.Acquire("second", uploads))
		want(t, r.kinds(), "[]")
		time.Sleep(20 * time.Second)
		want(t, r.kinds(), "[slots]")

		r.says("", "2 keys wait for slots. The longest wait is 1m, of first.")
		for _, parameters := range []string{"", "show=slots", "key=first"} {
			r.says(parameters, "uploads 2 of 2 7 of other for 1m 40sholds for 1m 20s 2 first for 1m")
			want(t, strings.Contains(r.page(parameters), "<x-a"), "false")
		}
		want(t, r.field("show=slots", "slots.slots.*.name", "slots.slots.*.holders.*.since"), "[<x-a> uploads] [[] [-1m40s -1m20s]]")
		want(t, r.field("show=slots&search=UP", "slots.matches"), "1")
		want(t, r.field("show=waits", "list.keys.*.key"), "[first second]")
		r.says("key=second", "when it is given the slot uploads")
		r.says("key=holds", "Holdsthe slot uploads for 1m 20s")
		theirs.Release(7)
		r.says("key=first", "Its turn has come")
	})
}

func TestARunKeepsItsCauses(t *testing.T) {
	var causes []string
	r := newRig(t, queue.Config[string]{}, debug.Options[string]{History: 1, Causes: func(string) iter.Seq[string] {
		if causes == nil {
			return nil
		}
		return slices.Values(causes)
	}})
	r.run("a", "add")
	causes = []string{"Secret shop/tls", "<x-a>"}
	r.run("a", "Secret")
	causes = []string{"ConfigMap shop/settings"}
	r.Add("a")
	r.Get()
	want(t, r.field("key=a", "key.runs.*.causes"), "[[ConfigMap shop/settings] [Secret shop/tls <x-a>] <nil>]")
	r.says("key=a", "Secret shop/tls<x-a>")
}

func TestAReportIsOnTheFirstScreenWithOrWithoutQueues(t *testing.T) {
	var h debug.Handler
	var text strings.Builder
	unregister := debug.RegisterReport(&h, "Audit", &text)
	text.WriteString("<x-a> 1 lost deadline")
	shown := func() bool { return strings.Contains(get(&h, "").Body.String(), "&lt;x-a&gt; 1 lost deadline") }
	want(t, fmt.Sprint(shown(), strings.Contains(get(&h, "").Body.String(), "debug.Register")), "true false")
	defer debug.Register(&h, "q", queue.New(queue.Config[int]{}), debug.Options[int]{})()
	want(t, shown(), "true")
	want(t, decode(t, get(&h, "?format=json")).Reports, "[{Audit <x-a> 1 lost deadline}]")
	func() {
		defer func() { want(t, recover(), `debug: the name "Audit" is taken`) }()
		debug.RegisterReport(&h, "Audit", &text)
	}()
	unregister()
	want(t, shown(), "false")
}
