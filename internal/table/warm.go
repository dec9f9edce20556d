package table

// In a large table most of a call is spent waiting for memory. A processor can wait
// for many cache lines at once, but only if it is asked for them in a tight loop. The
// methods here do that for calls that are about to be made, and change nothing.

// WarmIndex hashes keys into hashes, and fetches what Insert or Delete needs for them.
func (t *Table[K, V]) WarmIndex(keys []K, hashes []uint32) {
	if strings, ok := any(keys).([]string); ok {
		var sum byte
		for _, s := range strings {
			if s != "" {
				sum += s[0] + s[len(s)-1]
			}
		}
		t.warmed = uint32(sum)
	}
	for i, key := range keys {
		hashes[i] = t.Hash(key)
	}
	var sum word
	for _, hash := range hashes[:len(keys)] {
		words := t.index.segment(hash).words
		mask := uint32(len(words) - 1)
		sum += words[hash&mask] + words[(hash+4)&mask] // a probe may run into the next cache line
	}
	t.warmed += uint32(sum)
}

// WarmCells also fetches the cells that Find will probably return, and appends their
// slots to found.
func (t *Table[K, V]) WarmCells(keys []K, hashes []uint32, found []int32) []int32 {
	t.WarmIndex(keys, hashes)
	for _, hash := range hashes[:len(keys)] {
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
