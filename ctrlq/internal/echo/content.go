package echo

import (
	"encoding"
	"encoding/json"
	"hash/maphash"
	"math"
	"math/bits"
	"math/rand/v2"
	"reflect"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// contentOf returns a hash of an object's content. It takes lists in any order, and leaves out times and bookkeeping.
//
// It walks the object as it is. Each echo of a key that is making progress pays for this, and BenchmarkContent has
// what it would cost to convert the object first.
func contentOf[T any](object T) uint64 { return content(reflect.ValueOf(object)) }

// isBookkeeping reports whether a field changes with a write, whatever that brings.
func isBookkeeping(name string) bool {
	return name == "resourceVersion" || name == "generation" || name == "observedGeneration" || name == "managedFields"
}

func isTime(s string) bool {
	if len(s) < len("2006-01-02T15:04:05Z") || s[4] != '-' || s[10] != 'T' {
		return false
	}
	_, err := time.Parse(time.RFC3339Nano, s)
	return err == nil
}

// mix returns a hash of two, which is never 0.
func mix(a, b uint64) uint64 {
	hi, lo := bits.Mul64(a^0x9e3779b97f4a7c15, b^0xd1b54a32d192ed03)
	return (hi ^ lo) | 1
}

// with adds one part to the hash of a whole. A sum is the same in any order, and a part that is left out is 0.
func with(sum, name, part uint64) uint64 {
	if part == 0 {
		return sum
	}
	return sum + mix(name, part)
}

func content(v reflect.Value) uint64 {
	sum := uint64(1) // so that an empty value differs from none
	switch kind := v.Kind(); {
	case kind == reflect.Invalid, kind == reflect.String && isTime(v.String()):
		return 0
	case kind == reflect.Pointer, kind == reflect.Interface:
		return content(v.Elem())
	case kind == reflect.String:
		sum = maphash.String(seed, v.String())
	case kind == reflect.Bool && v.Bool():
		sum = 2
	case v.CanInt():
		sum = uint64(v.Int())
	case v.CanUint():
		sum = v.Uint()
	case v.CanFloat():
		sum = math.Float64bits(v.Float())
	case kind == reflect.Struct:
		return contentOfStruct(v)
	case kind == reflect.Map:
		for entry := v.MapRange(); entry.Next(); {
			if key := entry.Key(); key.Kind() != reflect.String {
				sum = with(sum, content(key), content(entry.Value()))
			} else if !isBookkeeping(key.String()) {
				sum = with(sum, maphash.String(seed, key.String()), content(entry.Value()))
			}
		}
	case kind == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		sum = maphash.Bytes(seed, v.Bytes())
	case kind == reflect.Slice, kind == reflect.Array:
		for i := range v.Len() {
			sum += mix(0, content(v.Index(i)))
		}
	}
	return mix(uint64(v.Kind()), sum)
}

func contentOfStruct(v reflect.Value) uint64 {
	l := layoutOf(v.Type())
	switch {
	case l.isTime:
		return 0
	case l.encodes && v.CanInterface():
		return contentOfEncoded(v)
	}
	sum := uint64(1)
	for _, f := range l.fields {
		sum = with(sum, f.name, content(v.Field(f.index)))
	}
	return mix(uint64(reflect.Struct), sum)
}

// contentOfEncoded is for a struct that writes its own JSON, such as a Quantity or a RawExtension.
func contentOfEncoded(v reflect.Value) uint64 {
	if !v.CanAddr() { // a map's value, whose method may need a pointer
		copied := reflect.New(v.Type()).Elem()
		copied.Set(v)
		v = copied
	}
	v = v.Addr()
	if u, ok := reflect.TypeAssert[runtime.Unstructured](v); ok {
		return contentOf(u.UnstructuredContent())
	}
	var value any
	if text, err := json.Marshal(v.Interface()); err != nil || utiljson.Unmarshal(text, &value) != nil {
		return rand.Uint64() // what cannot be read may be news
	}
	return contentOf(value)
}

// A layout says what JSON has of a struct. Its other fields are no content, and may be
// written by other goroutines or lead in a circle, as those of a protobuf message do.
type layout struct {
	isTime, encodes bool
	fields          []structField
}

type structField struct {
	index int
	name  uint64
}

var layouts sync.Map // by reflect.Type

func layoutOf(t reflect.Type) *layout {
	if known, ok := layouts.Load(t); ok {
		return known.(*layout)
	}
	p := reflect.PointerTo(t)
	l := &layout{
		isTime:  t == reflect.TypeFor[time.Time]() || t == reflect.TypeFor[metav1.Time]() || t == reflect.TypeFor[metav1.MicroTime](),
		encodes: p.Implements(reflect.TypeFor[json.Marshaler]()) || p.Implements(reflect.TypeFor[encoding.TextMarshaler]()),
	}
	for i := range t.NumField() {
		f := t.Field(i)
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); (f.IsExported() || f.Anonymous) && name != "-" && !isBookkeeping(name) {
			l.fields = append(l.fields, structField{i, maphash.String(seed, f.Name)})
		}
	}
	layouts.Store(t, l)
	return l
}
