package table

import (
	"math/bits"
	"slices"
)

// A bitset finds its lowest member in a few steps. Level 0 has a bit for each
// possible member, and each level above it a bit for each word below that is
// not zero. The last level is one word. The zero value is empty.
type bitset struct {
	levels [][]uint64
}

func (s *bitset) has(i int32) bool {
	return len(s.levels) > 0 && int(i>>6) < len(s.levels[0]) && s.levels[0][i>>6]>>(i&63)&1 != 0
}

func (s *bitset) add(i int32) {
	if len(s.levels) == 0 || int(i>>6) >= len(s.levels[0]) {
		s.grow(i)
	}
	for _, level := range s.levels {
		was := level[i>>6]
		level[i>>6] = was | 1<<(i&63)
		if was != 0 {
			return
		}
		i >>= 6
	}
}

func (s *bitset) remove(i int32) {
	for _, level := range s.levels {
		if level[i>>6] &^= 1 << (i & 63); level[i>>6] != 0 {
			return
		}
		i >>= 6
	}
}

// takeLowest removes and returns the lowest member, of which there must be one.
func (s *bitset) takeLowest() int32 {
	var i int32
	for l := len(s.levels) - 1; l >= 0; l-- {
		i = i<<6 | int32(bits.TrailingZeros64(s.levels[l][i]))
	}
	s.remove(i)
	return i
}

// grow makes room for the member i.
func (s *bitset) grow(i int32) {
	for l := 0; ; l++ {
		i >>= 6
		if l == len(s.levels) {
			top := uint64(0)
			if l > 0 {
				top = min(s.levels[l-1][0], 1) // the old top level had only this word
			}
			s.levels = append(s.levels, []uint64{top})
		}
		s.levels[l] = append(s.levels[l], make([]uint64, int(i)+1-len(s.levels[l]))...)
		if i == 0 {
			return
		}
	}
}

// trim gives back the room for members from n on, of which there are none, once that is most of it.
func (s *bitset) trim(n int32) {
	if len(s.levels) == 0 || len(s.levels[0]) <= 4*int(n>>6+1) {
		return
	}
	for l, level := range s.levels {
		n >>= 6
		s.levels[l] = slices.Clone(level[:n+1])
	}
}
