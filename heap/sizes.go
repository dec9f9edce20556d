//go:build !invariants

package heap

const (
	bucketBits = 9
	pageBits   = 10
)

func (h *Slots) check() {}
