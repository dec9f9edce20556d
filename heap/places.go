package heap

const pageSize = 1 << pageBits

// A place is a bucket's id and an index into it. Ids start at 1, so the zero
// place is nowhere.
type place uint32

func (p place) bucket() uint32 { return uint32(p) >> bucketBits }
func (p place) index() int     { return int(p % bucketSize) }

// places maps slots to places. It is paged so that growing it copies nothing.
type places []*[pageSize]place

func (p places) get(slot int32) place {
	page := uint(slot) / pageSize
	if page >= uint(len(p)) || p[page] == nil {
		return 0
	}
	return p[page][uint(slot)%pageSize]
}

// set needs the slot to have been reserved.
func (p places) set(slot int32, to place) {
	p[uint(slot)/pageSize][uint(slot)%pageSize] = to
}

func (p *places) reserve(slot int32) {
	page := int(slot / pageSize)
	for page >= len(*p) {
		*p = append(*p, nil)
	}
	if (*p)[page] == nil {
		(*p)[page] = new([pageSize]place)
	}
}

// trim keeps one page more than n slots need, so that a size that hovers at a
// page's edge does not allocate.
func (p *places) trim(n int) {
	if keep := n/pageSize + 2; keep < len(*p) {
		clear((*p)[keep:])
		*p = (*p)[:keep]
	}
}
