//go:build !invariants

package heap

const bucketBits = 9

func (h *Slots) check() {}
