package workqueue

import (
	"reflect"

	"github.com/wakeq/wakeq/internal/series"
	"github.com/wakeq/wakeq/queue"
)

// borrowMetrics is false only in tests.
var borrowMetrics = true

// globalSink returns the sink for client-go's global provider, or nil if none is installed.
//
// Only client-go's own queues can reach that provider. So this makes a mirror, takes the seven
// metrics out of the client-go queues in it, and closes it. If a later client-go keeps them
// elsewhere, the mirror itself is the sink: it is slower, but no series is lost.
func globalSink(name string, clock queue.Clock) series.Sink {
	m := newMirror(name, clock)
	metrics, d := field(reflect.ValueOf(m.queue), "metrics"), direct{}
	switch {
	case !borrowMetrics:
	case metrics.Kind() == reflect.Struct && metrics.NumField() == 0: // client-go's stand-in for none
		m.Close()
		return nil
	case borrow(&d.depth, metrics, "depth") && borrow(&d.adds, metrics, "adds") &&
		borrow(&d.waits, metrics, "latency") && borrow(&d.runs, metrics, "workDuration") &&
		borrow(&d.unfinished, metrics, "unfinishedWorkSeconds") && borrow(&d.longest, metrics, "longestRunningProcessor") &&
		borrow(&d.retries, field(reflect.ValueOf(m.retries), "metrics"), "retries"):
		m.Close()
		return &d
	}
	return m
}

// field returns what a field holds, exported or not, of the struct that p points to.
// It returns the zero Value if there is no such thing.
func field(p reflect.Value, name string) reflect.Value {
	if p.Kind() != reflect.Pointer || p.Elem().Kind() != reflect.Struct {
		return reflect.Value{}
	}
	f := p.Elem().FieldByName(name)
	if f.Kind() != reflect.Interface {
		return reflect.Value{}
	}
	return reflect.NewAt(f.Type(), f.Addr().UnsafePointer()).Elem().Elem()
}

func borrow[T any](metric *T, from reflect.Value, name string) (ok bool) {
	if f := field(from, name); f.IsValid() {
		*metric, ok = reflect.TypeAssert[T](f)
	}
	return ok
}
