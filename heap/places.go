package heap

// A place is a bucket's id and an index into it. Ids start at 1, so the zero
// place is nowhere.
type place uint32

func (p place) bucket() uint32 { return uint32(p) >> bucketBits }
func (p place) index() int     { return int(p % bucketSize) }
