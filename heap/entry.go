package heap

import (
	"math"
	"math/bits"
)

const slotBits = 28

const (
	// MaxSlots bounds the slot numbers of a [Slots], and so the keys of a [Heap].
	MaxSlots = 1<<slotBits - 1
	// MaxSeq is the largest sequence number.
	MaxSeq = 1<<(64-slotBits) - 1
)

// An entry is a deadline, read as one 128-bit number: time, then sequence
// number, then slot. No two are equal, so any full bucket can split.
type entry struct {
	time uint64 // with the sign bit flipped, so that it compares unsigned
	tie  uint64
}

// highest is above every entry, as the last slot number is never used.
var highest = entry{math.MaxUint64, math.MaxUint64}

func newEntry(slot int32, when int64, seq uint64) entry {
	return entry{time: uint64(when) ^ 1<<63, tie: seq<<slotBits | uint64(slot)}
}

func (e entry) when() int64 { return int64(e.time ^ 1<<63) }
func (e entry) seq() uint64 { return e.tie >> slotBits }
func (e entry) slot() int32 { return int32(e.tie & MaxSlots) }

// less is 1 if e comes before o, else 0. It does not branch, because the order
// of deadlines is the one thing that a processor cannot predict.
func (e entry) less(o entry) int {
	_, borrow := bits.Sub64(e.tie, o.tie, 0)
	_, borrow = bits.Sub64(e.time, o.time, borrow)
	return int(borrow)
}

func (e entry) before(o entry) bool { return e.less(o) != 0 }
