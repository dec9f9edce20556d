package bench

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"runtime/metrics"
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

var (
	numKeys = flag.Int("n", 1_000_000, "number of keys")
	keyType = flag.String("keys", "string", "type of the keys in BenchmarkSpeed: string, request or int")
)

func stringKey(i int) string { return fmt.Sprintf("namespace-%d/name-%d", i%1000, i) }

func intKey(i int) int { return i }

func requestKey(i int) reconcile.Request {
	return reconcile.Request{NamespacedName: types.NamespacedName{
		Namespace: fmt.Sprintf("namespace-%d", i%1000), Name: fmt.Sprintf("name-%d", i),
	}}
}

// A trial is the passes of one contender over one workload.
type trial[K comparable] struct {
	*testing.B
	contender[K]
	keys     []K // shuffled, so that their bytes are not in order in memory
	sentinel K   // not among them
	rand     *rand.Rand

	ops   int           // timed so far, beyond one for each key of each pass
	spent time.Duration // in the timed parts
	gc    time.Duration // the collector's processor time in them
}

func shuffled[K any](keys []K, r *rand.Rand) []K {
	keys = append([]K(nil), keys...)
	r.Shuffle(len(keys), func(i, j int) { keys[i], keys[j] = keys[j], keys[i] })
	return keys
}

// fresh returns a key as an informer's handler has it: equal, with bytes of its own. Copies that are made in the order of
// their use lie side by side, so to hash one is no cache miss, and to compare it with the queue's is.
func fresh[K any](key K) K {
	if s, ok := any(&key).(*string); ok {
		*s = strings.Clone(*s)
	}
	return key
}

// lastKeys spares making the same keys again for each workload.
var lastKeys any

func keysOf[K any](key func(int) K) []K {
	keys, ok := lastKeys.([]K)
	if !ok {
		for i := range *numKeys {
			keys = append(keys, key(i))
		}
		keys = shuffled(keys, rand.New(rand.NewPCG(3, 4)))
		lastKeys = keys
	}
	return keys
}

// run makes a sub-benchmark for each contender, named so that benchstat can pivot on its parts.
func run[K comparable](b *testing.B, work string, key func(int) K, contenders []contender[K], pass func(*trial[K])) {
	for _, c := range contenders {
		b.Run(fmt.Sprintf("work=%s/keys=%T/n=%d/queue=%s", work, key(0), *numKeys, c.name), func(b *testing.B) {
			t := &trial[K]{B: b, contender: c, sentinel: key(*numKeys), rand: rand.New(rand.NewPCG(1, 2))}
			t.keys = keysOf(key)
			for range b.N {
				pass(t)
			}
			ops := float64(b.N**numKeys + t.ops)
			b.ReportMetric(float64(t.spent)/ops, "ns/op") // 0 hides it
			if t.spent > 0 {
				b.ReportMetric(float64(t.gc)/ops, "gc-ns/op")
			}
		})
	}
}

// timed runs the part of a pass that counts, from a freshly collected heap.
func (t *trial[K]) timed(part func()) {
	runtime.GC()
	t.timedNow(part)
}

func (t *trial[K]) timedNow(part func()) {
	before, start := gcTime(), time.Now()
	part()
	t.spent += time.Since(start)
	t.gc += gcTime() - before
}

// onProcessor is timed, but counts the processor time of the whole process, so that a
// contender's goroutines and the collector are in, and the machine's other programs are not.
func (t *trial[K]) onProcessor(part func()) {
	runtime.GC()
	gc, start := gcTime(), t.processorTime()
	part()
	t.spent += t.processorTime() - start
	t.gc += gcTime() - gc
}

func (t *trial[K]) processorTime() time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		t.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func gcTime() time.Duration {
	s := []metrics.Sample{{Name: "/cpu/classes/gc/total:cpu-seconds"}}
	metrics.Read(s)
	return time.Duration(s[0].Value.Float64() * float64(time.Second))
}

// fill adds every key. Len makes controller-runtime apply its buffered adds.
func (t *trial[K]) fill(q workQueue[K], keys []K) {
	for _, k := range keys {
		q.Add(k)
	}
	t.wantLen(q, len(t.keys))
}

func (t *trial[K]) wantLen(q workQueue[K], want int) {
	if got := q.Len(); got != want {
		t.Fatalf("%d keys are ready, want %d", got, want)
	}
}

// scheduleOnly gives every key a deadline at random in the hour that starts at from.
func (t *trial[K]) scheduleOnly(q workQueue[K], keys []K, from time.Duration) {
	for _, k := range keys {
		q.AddAfter(k, from+time.Duration(t.rand.Int64N(int64(time.Hour))))
	}
}

func (t *trial[K]) schedule(q workQueue[K], keys []K, from time.Duration) {
	t.scheduleOnly(q, keys, from)
	t.flush(q)
}

// flush waits until delayed adds have taken effect: both peers apply them on
// another goroutine, in order. No key may be ready.
func (t *trial[K]) flush(q workQueue[K]) {
	q.AddAfter(t.sentinel, time.Nanosecond)
	if k, _ := q.Get(); k != t.sentinel {
		t.Fatalf("%v is ready before its time", k)
	}
	q.Done(t.sentinel)
}

// expiring returns a queue in which every key has a deadline, at random within 10 ns
// a key from the start that it also returns. That start is soon, and has not come.
// Real time is the only clock that all three contenders have.
func (t *trial[K]) expiring() (q workQueue[K], start time.Time, deadlines []time.Time) {
	n := time.Duration(len(t.keys))
	deadlines = make([]time.Time, n)
	for lead := n*t.setUpPerKey + 10*time.Millisecond; ; lead *= 2 {
		q, start = t.new(options{}), time.Now().Add(lead)
		for i, k := range t.keys {
			deadlines[i] = start.Add(time.Duration(t.rand.Int64N(int64(10 * n))))
			q.AddAfter(k, time.Until(deadlines[i]))
		}
		q.AddAfter(t.sentinel, time.Nanosecond)
		k, _ := q.Get()
		q.Done(k)
		if runtime.GC(); k == t.sentinel && time.Now().Before(start) {
			return q, start, deadlines
		}
		q.ShutDown()
	}
}

// waitUntil returns at when and not, as Sleep may, a millisecond later.
func waitUntil(when time.Time) {
	time.Sleep(time.Until(when) - 2*time.Millisecond)
	for time.Now().Before(when) {
		runtime.Gosched()
	}
}
