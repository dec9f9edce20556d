package workqueue

import "k8s.io/utils/clock"

// UseMirror makes the queues of this process do without borrowed metrics.
func UseMirror() { borrowMetrics = false }

// Mirrors reports whether a queue on the global provider would now use the mirror.
func Mirrors() bool {
	sink := globalSink("which way", clock.RealClock{})
	defer sink.Close()
	_, is := sink.(*mirror)
	return is
}
