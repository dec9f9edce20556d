package paged

import (
	"weak"

	"github.com/wakeq/wakeq/internal/invariants"
)

// A Sparse is an array of numbers that are mostly 0. The zero value is all 0 and ready to use.
//
// A number is kept near if its place there is free, and otherwise in its page, which takes memory only
// while it has any. So a few numbers stay in the processor's cache, however far apart their indexes are.
type Sparse struct {
	near  Array[nearCell] // by index, modulo nearSize
	pages []sparsePage

	// Pages that have emptied, until the next collection. So a steady flow hardly allocates, and a
	// peak leaves nothing.
	blanks weak.Pointer[[]*cells]
}

const nearSize = 256 >> (7 * invariants.Tiny)

// A nearCell is free if its value is 0.
type nearCell struct {
	value int64
	index int32
}

type cells [PageSize]int64

type sparsePage struct {
	cells *cells // nil if used is 0
	used  int32
}

// Get returns number i.
func (s *Sparse) Get(i int32) int64 {
	if c := s.near.Get(i & (nearSize - 1)); c.index == i && c.value != 0 {
		return c.value
	}
	return s.inPage(i)
}

func (s *Sparse) inPage(i int32) int64 {
	if page := int(uint32(i) / PageSize); page < len(s.pages) && s.pages[page].used > 0 {
		return s.pages[page].cells[uint32(i)%PageSize]
	}
	return 0
}

// Set changes number i.
func (s *Sparse) Set(i int32, v int64) {
	c := s.near.Get(i & (nearSize - 1))
	if c.index == i && c.value != 0 {
		s.near.At(i & (nearSize - 1)).value = v
		return
	}
	switch was := s.inPage(i); {
	case v == was:
	case was == 0 && c.value == 0:
		*s.near.Reserve(i & (nearSize - 1)) = nearCell{v, i}
	default:
		s.setInPage(i, was, v)
	}
}

func (s *Sparse) setInPage(i int32, was, v int64) {
	page := int(uint32(i) / PageSize)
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
	v := s.Get(from)
	s.Set(from, 0)
	s.Set(to, v)
}

// Trim is [Array.Trim]. It may make the numbers from n on 0.
func (s *Sparse) Trim(n int32) { s.pages = trim(s.pages, n) }
