package echo

import (
	"encoding/json"
	"hash/maphash"
	"math"
	"math/bits"
	"reflect"
	"strings"
	"sync"
	"time"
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
	if v.Type() == reflect.TypeFor[time.Time]() {
		return 0
	}
	sum := uint64(1)
	for _, f := range fieldsOf(v.Type()) {
		if field := v.Field(f.index); f.raw {
			sum = with(sum, f.name, contentOfJSON(field.Bytes()))
		} else {
			sum = with(sum, f.name, content(field))
		}
	}
	return mix(uint64(reflect.Struct), sum)
}

func contentOfJSON(raw []byte) uint64 {
	var value any
	if json.Unmarshal(raw, &value) != nil {
		return contentOf(raw)
	}
	return contentOf(value)
}

// A structField is one that counts as content.
type structField struct {
	index int
	name  uint64
	raw   bool // it has JSON, as in a RawExtension
}

var structFields sync.Map // by reflect.Type

func fieldsOf(t reflect.Type) []structField {
	if known, ok := structFields.Load(t); ok {
		return known.([]structField)
	}
	var fields []structField
	for i := range t.NumField() {
		f := t.Field(i)
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); !isBookkeeping(name) {
			fields = append(fields, structField{i, maphash.String(seed, f.Name), f.Name == "Raw" && f.Type == reflect.TypeFor[[]byte]()})
		}
	}
	structFields.Store(t, fields)
	return fields
}
