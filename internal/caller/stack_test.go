package caller

import (
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/wakeq/wakeq/internal/heaptest"
)

// descend calls fn on a stack that spells the low bits of path, one frame for each.
//
//go:noinline
func descend(path, bits int, fn func() ID) ID {
	switch {
	case bits == 0:
		return fn()
	case path&1 == 0:
		return descend(path>>1, bits-1, fn)
	}
	return descend(path>>1, bits-1, fn)
}

func inlined() ID { return Here() }

func TestAStackHasOneIDHoweverItIsReached(t *testing.T) {
	ids := map[ID]bool{}
	for path := range 1 << 12 {
		ids[descend(path, 12, inlined)] = true
	}
	// The function above and the last call of descend leave six frames that differ.
	if len(ids) != 1<<6 || ids[Others] {
		t.Fatalf("%d IDs", len(ids))
	}
	entry := reflect.ValueOf(inlined).Pointer()
	_, line := runtime.FuncForPC(entry).FileLine(entry)
	for id := range ids {
		if frames := id.Frames(); len(frames) != 8 || !strings.HasSuffix(frames[0].Function, ".inlined") || frames[0].Line != line {
			t.Fatal(frames)
		}
	}
	if n := testing.AllocsPerRun(100, func() { descend(5, 12, inlined) }); n != 0 {
		t.Errorf("%v allocations for a stack that has been seen", n)
	}
}

func TestAShortStackEndsWithItsGoroutine(t *testing.T) {
	ids := make(chan ID)
	go func() { ids <- Here() }()
	if frames := (<-ids).Frames(); len(frames) != 2 || frames[1].Function != "runtime.goexit" {
		t.Error(frames)
	}
}

// fanOut is descend with eight ways at each frame.
//
//go:noinline
func fanOut(path, depth int) ID {
	if depth == 0 {
		return Here()
	}
	switch rest := path / 8; path % 8 {
	case 0:
		return fanOut(rest, depth-1)
	case 1:
		return fanOut(rest, depth-1)
	case 2:
		return fanOut(rest, depth-1)
	case 3:
		return fanOut(rest, depth-1)
	case 4:
		return fanOut(rest, depth-1)
	case 5:
		return fanOut(rest, depth-1)
	case 6:
		return fanOut(rest, depth-1)
	default:
		return fanOut(rest, depth-1)
	}
}

func forgetStacks() {
	interned.ids, interned.stacks = nil, nil
	for i := range seen {
		seen[i].Store(0)
	}
}

// intern100000 returns how many of that many stacks get an ID of their own, and the bytes that they all leave.
func intern100000() (named int, bytes int64) {
	forgetStacks()
	defer forgetStacks()
	before := heaptest.Live()
	for path := range 100_000 {
		if fanOut(path, 6) != Others {
			named++
		}
	}
	return named, heaptest.Live() - before + 8*int64(len(seen))
}

func TestStacksAreBounded(t *testing.T) {
	if named, bytes := intern100000(); named != MaxStacks || bytes > 1200<<10 {
		t.Errorf("%d stacks have IDs, in %d bytes", named, bytes)
	}
}

func BenchmarkStacks(b *testing.B) {
	for b.Loop() {
		_, bytes := intern100000()
		b.ReportMetric(float64(bytes)/(1<<20), "MB/100000-stacks")
	}
}
