package table

import "github.com/wakeq/wakeq/internal/invariants"

// Check panics if the table is damaged. It walks all of it.
func (t *Table[K, V]) Check() {
	var used int32
	for slot := range t.top {
		if t.Used(slot) {
			used++
			c := t.At(slot)
			found, cell := t.Find(c.Key, c.hash)
			invariants.Must(found == slot && cell == c, "every key is found in its slot")
		}
	}
	invariants.Must(used == t.len, "Len counts the used slots")

	var words int32
	segments := 0
	for i := 0; i < len(t.index.dir); segments++ {
		s := t.index.dir[i]
		for end := i + 1<<(t.index.depth-s.depth); i < end; i++ {
			invariants.Must(t.index.dir[i] == s, "a segment fills its run of the directory")
		}
		var n int32
		for _, w := range s.words {
			if w != 0 {
				n++
			}
		}
		invariants.Must(n == s.len && int(n) <= len(s.words)/4*3, "a segment counts its words and has room")
		words += n
	}
	invariants.Must(words == t.len && segments == t.index.segments, "the index holds nothing else")
}
