package table

// In a large table most of a call is spent waiting for memory. A processor can wait
// for many cache lines at once, but only if it is asked for them in a tight loop. The
// methods here do that for calls that are about to be made, and change nothing.

// WarmBytes fetches what the keys point to, if they are strings, and reports whether they are.
func (t *Table[K, V]) WarmBytes(keys []K) bool {
	strings, ok := any(keys).([]string)
	var sum byte
	for _, s := range strings {
		if s != "" {
			sum += s[0] + s[len(s)-1]
		}
	}
	t.warmed += uint32(sum)
	return ok
}

func (t *Table[K, V]) warmIndex(hashes []uint32) {
	var sum word
	for _, hash := range hashes {
		words := t.index.segment(hash).words
		mask := uint32(len(words) - 1)
		sum += words[hash&mask] + words[(hash+4)&mask] // a probe may run into the next cache line
	}
	t.warmed += uint32(sum)
}

// Hash returns what [Table.Hash] does for the cell's key.
func (c *Cell[K, V]) Hash() uint32 { return c.hash }

// WarmKnown fetches what Delete, and then Insert, needs for keys with these hashes.
func (t *Table[K, V]) WarmKnown(keys []K, hashes []uint32) {
	if t.warmIndex(hashes); !t.WarmBytes(keys) {
		for _, key := range keys {
			t.warmed += t.Hash(key) // which reads all that the key points to
		}
	}
}

// WarmCells hashes keys into hashes, and fetches what Find and Insert need for them. It appends
// to found the slots that Find will probably return.
func (t *Table[K, V]) WarmCells(keys []K, hashes []uint32, found []int32) []int32 {
	t.WarmBytes(keys)
	for i, key := range keys {
		hashes[i] = t.Hash(key)
	}
	t.warmIndex(hashes[:len(keys)])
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
