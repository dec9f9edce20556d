package paged

import "weak"

// A Sparse is an array of numbers that are mostly 0. A page but the first takes memory only while
// one of its numbers is not. The zero value is all 0 and ready to use.
type Sparse struct {
	first Array[int64]
	pages []sparsePage // pages[0] is unused

	// Pages that have emptied, until the next collection. So a steady flow hardly allocates, and a
	// peak leaves nothing.
	blanks weak.Pointer[[]*cells]
}

type cells [PageSize]int64

type sparsePage struct {
	cells *cells // nil if used is 0
	used  int32
}

// Get returns number i.
func (s *Sparse) Get(i int32) int64 {
	page := int(uint32(i) / PageSize)
	if page == 0 {
		return s.first.Get(i)
	}
	if page < len(s.pages) && s.pages[page].used > 0 {
		return s.pages[page].cells[uint32(i)%PageSize]
	}
	return 0
}

// Set changes number i.
func (s *Sparse) Set(i int32, v int64) {
	page := int(uint32(i) / PageSize)
	if page == 0 && v != 0 {
		*s.first.Reserve(i) = v
		return
	}
	was := s.Get(i)
	if v == was {
		return
	}
	if page == 0 {
		*s.first.At(i) = 0
		return
	}
	for page >= len(s.pages) {
		s.pages = append(s.pages, sparsePage{})
	}
	p := &s.pages[page]
	if p.used == 0 {
		p.cells = s.takeBlank()
	}
	p.cells[uint32(i)%PageSize] = v
	if was == 0 {
		p.used++
	} else if v == 0 {
		if p.used--; p.used == 0 {
			s.keepBlank(p.cells)
			p.cells = nil
		}
	}
}

func (s *Sparse) takeBlank() *cells {
	blanks := s.blanks.Value()
	if blanks == nil || len(*blanks) == 0 {
		return new(cells)
	}
	last := len(*blanks) - 1
	c := (*blanks)[last]
	*blanks = (*blanks)[:last]
	return c
}

func (s *Sparse) keepBlank(c *cells) {
	blanks := s.blanks.Value()
	if blanks == nil {
		blanks = new([]*cells)
		s.blanks = weak.Make(blanks)
	}
	*blanks = append(*blanks, c)
}

// Move moves a number and leaves 0.
func (s *Sparse) Move(from, to int32) {
	s.Set(to, s.Get(from))
	s.Set(from, 0)
}

// Trim is [Array.Trim].
func (s *Sparse) Trim(n int32) { s.pages = trim(s.pages, n) }
