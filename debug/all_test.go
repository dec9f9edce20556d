package debug_test

import (
	"fmt"
	"maps"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
	"weak"

	"github.com/wakeq/wakeq/debug"
	"github.com/wakeq/wakeq/queue"
	"github.com/wakeq/wakeq/workqueue"
)

func queueNames(t *testing.T, h *debug.Handler) (names []string) {
	for _, q := range decode(t, get(h, "?format=json")).Queues {
		names = append(names, q.Name)
	}
	return names
}

func TestRegisterAllShowsEachNamedQueueWhateverItsKeys(t *testing.T) {
	h := new(debug.Handler)
	earlier := workqueue.NewNative("earlier", queue.Config[any]{})
	unregister := debug.RegisterAll(h, debug.Options[any]{History: 10})
	structs := workqueue.NewNative("q", queue.Config[name]{Limiter: workqueue.NewTypedItemFastSlowRateLimiter[name](time.Hour, time.Hour, 0)})
	texts := workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[string]{Name: "q"})
	anything, unnamed := workqueue.NewNative("any", queue.Config[any]{}), workqueue.NewTypedDelayingQueue[any]()
	for _, q := range []interface{ ShutDown() }{earlier, structs, texts, anything, unnamed} {
		defer q.ShutDown()
	}
	want(t, queueNames(t, h), "[any q q#2]")

	structs.Add(name{"shop", "web"})
	key, _ := structs.Get()
	structs.Done(key)
	structs.AddRateLimited(key)
	texts.AddAfter("shop/db", time.Hour)
	anything.Add(nil)
	anything.Add(7)
	anything.Get()
	r := rig[name]{Queue: structs, t: t, h: h}
	want(t, r.kinds(), "[failing]")
	r.says("key=shop/web", "failed", "Asked bydebug_test.TestRegisterAllShowsEachNamedQueueWhateverItsKeys all_test.go:")
	want(t, decode(t, get(h, "?format=json&queue=q%232&key=shop/db")).Key.Status.State, "Waiting")
	want(t, keys(decode(t, get(h, "?format=json&queue=any&state=Running")).List.Keys), "[<nil>]")
	want(t, decode(t, get(h, "?format=json&queue=any&key=7")).Key.Status.State, "Ready")

	structs.ShutDown()
	want(t, queueNames(t, h), "[any q#2]")
	unregister()
	defer workqueue.NewNative("later", queue.Config[any]{}).ShutDown()
	want(t, queueNames(t, h), "[]")
}

func TestQueuesComeAndGoByTheThousandAndNoneIsKept(t *testing.T) {
	h := new(debug.Handler)
	defer debug.RegisterAll(h, debug.Options[any]{History: 10})()
	var keys [4][500]weak.Pointer[[64]byte]
	var wg sync.WaitGroup
	for i := range keys {
		wg.Go(func() {
			for j := range keys[i] {
				q, key := workqueue.NewNative("per-cluster", queue.Config[*[64]byte]{}), new([64]byte)
				keys[i][j] = weak.Make(key)
				q.Add(key)
				q.Get()
				q.ShutDown()
			}
		})
	}
	for range 20 {
		queueNames(t, h)
	}
	wg.Wait()
	want(t, queueNames(t, h), "[]")
	// Each queue's goroutine has been told to end, and keeps the queue until it has had a turn.
	kept := len(keys)
	for try := 0; kept > 0 && try < 100; try++ {
		runtime.GC()
		kept = 0
		for i := range keys {
			for _, key := range keys[i] {
				if key.Value() != nil {
					kept++
				}
			}
		}
	}
	want(t, kept, "0")
}

func TestRegisterAllNamesABadArgument(t *testing.T) {
	for cause, call := range map[string]func(){
		"is nil":             func() { debug.RegisterAll(nil, debug.Options[any]{}) },
		"History is -1":      func() { debug.RegisterAll(new(debug.Handler), debug.Options[any]{History: -1}) },
		"describe one queue": func() { debug.RegisterAll(new(debug.Handler), debug.Options[any]{Waits: maps.All(map[any][]string{})}) },
	} {
		func() {
			defer func() { want(t, strings.Contains(fmt.Sprint(recover()), cause), "true") }()
			call()
		}()
	}
}
