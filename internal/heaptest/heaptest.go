// Package heaptest measures the heap, for the tests that hold memory to a bound. It imports nothing of wakeq.
package heaptest

import "runtime"

// Live returns the bytes that are in use. It collects twice, as a pool and a cleanup keep their garbage through one collection.
func Live() int64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}
