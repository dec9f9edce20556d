package table

// In a large table most of a call is spent waiting for memory. A processor can wait
// for many cache lines at once, but only if it is asked for them in a tight loop. The
// methods here do that for calls that are about to be made, and change nothing.

// WarmIndex fetches what Insert or Delete needs for keys with these hashes.
func (t *Table[K, V]) WarmIndex(hashes []uint32) {
	var sum word
	for _, hash := range hashes {
		words := t.index.segment(hash).words
		sum += words[hash&uint32(len(words)-1)]
	}
	t.warmed = uint32(sum)
}

// WarmCells also fetches the cells that Find will probably return, and appends their
// slots to found.
func (t *Table[K, V]) WarmCells(hashes []uint32, found []int32) []int32 {
	t.WarmIndex(hashes)
	for _, hash := range hashes {
		if w := t.index.segment(hash).first(hash); w != 0 {
			found = append(found, w.slot())
		}
	}
	var sum uint32
	for _, slot := range found {
		sum += t.cells.At(slot).hash
	}
	t.warmed = sum
	return found
}

// first returns the first word with this hash, or 0.
func (s *segment) first(hash uint32) word {
	mask := uint32(len(s.words) - 1)
	i := hash & mask
	for s.words[i] != 0 && s.words[i].hash() != hash {
		i = (i + 1) & mask
	}
	return s.words[i]
}
