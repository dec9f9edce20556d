// Package heap orders deadlines. [Heap] addresses them by key and is the form
// to use alone. [Slots] addresses them by small integers and is what package
// queue runs on.
//
//	now := time.Now()
//	var h heap.Heap[string]
//	h.Set("lease", now.Add(time.Minute), heap.Earliest)
//	h.Set("token", now.Add(time.Second), heap.Earliest)
//	h.Set("token", now.Add(time.Hour), heap.Replace)
//
//	fmt.Println(h.PopDue(now.Add(5 * time.Minute)))
//
// Both are a btree of buckets. A bucket holds up to 512 entries in no order and
// splits when it is full; only the first bucket is kept as a heap. Setting or
// removing a far deadline therefore touches a few cache lines, and the cost of
// ordering is paid one bucket at a time, by the entries that reach the front.
//
// Nothing here locks, reads a clock or is safe for concurrent use. The package
// imports github.com/google/btree and internal/paged.
package heap
