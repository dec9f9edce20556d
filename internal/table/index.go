package table

import "github.com/wakeq/wakeq/internal/invariants"

const (
	segmentSize = 2048 >> (8 * invariants.Tiny) // words in a segment that splits rather than grows
	minSize     = 8 >> invariants.Tiny
)

// A word is a key's hash and its slot. The zero word is an empty place.
type word uint64

func newWord(hash uint32, slot int32) word { return word(hash)<<32 | word(slot+1) }

func (w word) hash() uint32 { return uint32(w >> 32) }
func (w word) slot() int32  { return int32(w) - 1 }

// A segment is an open-addressed table with linear probing, at most three
// quarters full, of the words whose hashes share their first depth bits.
type segment struct {
	words []word // the length is a power of two
	len   int32
	depth uint8
}

// An index finds words by hash. It is extendible hashing: the first bits of a
// hash choose a segment and the last bits a place in it, so that the index grows
// and shrinks one segment at a time.
type index struct {
	dir      []*segment // 1<<depth of them; a shallower segment fills a run of places
	depth    uint8
	segments int
	spare    []word // segmentSize empty words left by the last split, or nil
}

func newIndex() index {
	return index{dir: []*segment{{words: make([]word, minSize)}}, segments: 1}
}

func (x *index) segment(hash uint32) *segment {
	return x.dir[uint64(hash)<<(x.depth&63)>>32]
}

func (x *index) insert(w word) {
	s := x.segment(w.hash())
	for s.full() {
		// Hashes that a split does not tell apart would double the directory for ever.
		if len(s.words) < segmentSize || s.depth == x.depth && len(x.dir) >= 4*x.segments {
			s.resize(2 * len(s.words))
		} else {
			x.split(s, w.hash())
			s = x.segment(w.hash())
		}
	}
	s.put(w)
}

func (x *index) replace(old, w word) {
	s := x.segment(old.hash())
	s.words[s.locate(old)] = w
}

func (x *index) delete(w word) {
	s := x.segment(w.hash())
	s.remove(w)
	if s.depth > 0 && int(s.len)*8 <= len(s.words) {
		x.merge(s, w.hash())
	}
}

// split divides s, which covers hash, by the next bit of its hashes.
func (x *index) split(s *segment, hash uint32) {
	if s.depth == x.depth {
		dir := make([]*segment, 2*len(x.dir))
		for i := range dir {
			dir[i] = x.dir[i/2]
		}
		x.dir = dir
		x.depth++
	}
	old, bit := s.words, 31-s.depth
	if len(x.spare) != len(old) {
		x.spare = make([]word, len(old))
	}
	*s = segment{words: x.spare, depth: s.depth + 1}
	halves := [2]*segment{s, {words: make([]word, len(old)), depth: s.depth}}
	for _, w := range old {
		if w != 0 {
			halves[w.hash()>>bit&1].put(w)
		}
	}
	clear(old)
	x.spare = old
	x.segments++
	x.file(halves[1], hash|1<<bit)
}

// merge joins s, which covers hash, to the segment that it was split from, for
// as long as the result is at most a quarter full.
func (x *index) merge(s *segment, hash uint32) {
	for s.depth > 0 {
		other := x.segment(hash ^ 1<<(32-s.depth))
		if other.depth != s.depth || int(s.len+other.len) > segmentSize/4 {
			return
		}
		for _, w := range other.words {
			if w != 0 {
				s.put(w)
			}
		}
		s.depth--
		x.segments--
		x.file(s, hash)
	}
	x.dir, x.depth = []*segment{s}, 0
}

// file points the directory at s, for every hash that starts as this one does.
func (x *index) file(s *segment, hash uint32) {
	n := 1 << (x.depth - s.depth)
	first := int(uint64(hash)<<x.depth>>32) &^ (n - 1)
	for i := range n {
		x.dir[first+i] = s
	}
}

// full is true early in a table of few keys, whose probes then mostly end at once.
func (s *segment) full() bool {
	if len(s.words) < segmentSize {
		return int(s.len)*8 >= len(s.words)
	}
	return int(s.len)*4 >= len(s.words)*3
}

func (s *segment) put(w word) {
	mask := uint32(len(s.words) - 1)
	i := w.hash() & mask
	for s.words[i] != 0 {
		i = (i + 1) & mask
	}
	s.words[i] = w
	s.len++
}

// locate returns the place of w, which is present.
func (s *segment) locate(w word) uint32 {
	mask := uint32(len(s.words) - 1)
	i := w.hash() & mask
	for s.words[i] != w {
		i = (i + 1) & mask
	}
	return i
}

// remove shifts later words back over the gap, so that there are no tombstones.
func (s *segment) remove(w word) {
	words, gap := s.words, s.locate(w)
	mask := uint32(len(words) - 1)
	for i := (gap + 1) & mask; words[i] != 0; i = (i + 1) & mask {
		// A word may move back as far as the place that its hash names.
		if (i-words[i].hash())&mask >= (i-gap)&mask {
			words[gap], gap = words[i], i
		}
	}
	words[gap] = 0
	s.len--
}

func (s *segment) resize(size int) {
	old := s.words
	s.words, s.len = make([]word, size), 0
	for _, w := range old {
		if w != 0 {
			s.put(w)
		}
	}
}
