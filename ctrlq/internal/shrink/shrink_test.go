package shrink

import (
	"testing"

	"github.com/wakeq/wakeq/internal/heaptest"
)

func TestAMapKeepsItsKeysAndGivesBackTheMemoryOfOthers(t *testing.T) {
	heap := func() int { return int(heaptest.Live()) }
	var m Map[int, int]
	before := heap()
	for key := range 200_000 {
		m.Set(key, -key)
	}
	for key := 3; key < 200_000; key++ {
		m.Delete(key)
	}
	grown := heap() - before
	if v, ok := m.Get(2); v != -2 || !ok || m.Len() != 3 || grown > 100_000 {
		t.Errorf("it has %d keys in %d bytes, and 2 is %d", m.Len(), grown, v)
	}
}
