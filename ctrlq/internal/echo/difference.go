package echo

import (
	"hash/maphash"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/runtime"
)

// These bound what is shown of a difference.
const (
	maxPaths      = 8
	maxPathLength = 120 // in bytes
)

// A difference is what is visible of one write.
type difference struct {
	paths []string // of the first fields that have changed; it is empty if none has
	shape uint64   // a hash of them all

	// Whether the content has changed, in these places.
	outsideStatus bool
	beyondWording bool // in a field that holds no message, reason or error
}

// differenceOf sees none between objects that cannot be converted.
func differenceOf(before, after runtime.Object) (d difference) {
	a, errBefore := runtime.DefaultUnstructuredConverter.ToUnstructured(before)
	b, errAfter := runtime.DefaultUnstructuredConverter.ToUnstructured(after)
	if errBefore == nil && errAfter == nil {
		d.compareMaps("", a, b)
	}
	return d
}

func (d *difference) compareMaps(path string, before, after map[string]any) {
	names := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if !isBookkeeping(name) {
			d.compare(strings.TrimPrefix(path+"."+name, "."), before[name], after[name])
		}
	}
}

func (d *difference) compare(path string, before, after any) {
	a, aIsMap := before.(map[string]any)
	b, bIsMap := after.(map[string]any)
	x, _ := before.([]any)
	y, _ := after.([]any)
	switch {
	case aIsMap && bIsMap:
		d.compareMaps(path, a, b)
	case reflect.DeepEqual(before, after):
	case len(x) > 0 && len(x) == len(y) && !isReordered(x, y):
		for i := range x {
			d.compare(path+"[]", x[i], y[i])
		}
	default:
		d.note(path, contentOf(before) != contentOf(after))
	}
}

func isReordered(before, after []any) bool {
	inPlace := slices.EqualFunc(before, after, func(a, b any) bool { return contentOf(a) == contentOf(b) })
	return !inPlace && contentOf(before) == contentOf(after)
}

func (d *difference) note(path string, isContent bool) {
	if isContent {
		name := strings.ToLower(path[strings.LastIndexByte(path, '.')+1:])
		d.outsideStatus = d.outsideStatus || !strings.HasPrefix(path+".", "status.")
		d.beyondWording = d.beyondWording || !strings.Contains(name, "message") && !strings.Contains(name, "reason") && !strings.Contains(name, "error")
	}
	d.shape += maphash.String(seed, path)
	if path = shown(path); len(d.paths) < maxPaths && !slices.Contains(d.paths, path) {
		d.paths = append(d.paths, path)
	}
}

// shown returns a path as short, printable text. The keys of a map are anybody's.
func shown(path string) string {
	if len(path) > maxPathLength {
		path = strings.ToValidUTF8(path[:maxPathLength-len("…")], "") + "…"
	}
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return '?'
		}
		return r
	}, path)
}
