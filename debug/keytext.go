package debug

import (
	"fmt"
	"reflect"
)

// keyText turns keys into text, and back where it can.
type keyText[K comparable] struct {
	formatter func() func(K) string // each result is for one goroutine
	unformat  func(string) K        // nil if only a scan can find the key with a text
}

// reads reports whether unformat leads from a text to its key.
func (t keyText[K]) reads(text string) bool { return t.unformat != nil && !clippedKey(text) }

// newKeyText takes Options.Format, and the zero value of the queue's keys, whose type K may hide.
func newKeyText[K comparable](format func(K) string, zero K) (t keyText[K]) {
	t.formatter = func() func(K) string { return format }
	if format != nil {
		return t
	}
	format = func(key K) string { return fmt.Sprint(key) }
	switch any(zero).(type) {
	case string:
		format = func(key K) string { return any(key).(string) }
		t.unformat = func(text string) K { return any(text).(K) }
	case fmt.Formatter, error: // which fmt prefers to String
	case fmt.Stringer:
		if reflect.TypeFor[K]().Kind() == reflect.Struct {
			t.formatter = callString[K]
		}
	}
	return t
}

// callString is fmt.Sprint for a struct with a String method, such as a NamespacedName.
// It takes a third of the time, which is most of a search through a million keys.
func callString[K comparable]() func(K) string {
	box := new(K) // a key is copied here, as putting each in an interface would allocate
	stringer := any(box).(fmt.Stringer)
	return func(key K) (text string) {
		defer func() {
			if recover() != nil {
				text = fmt.Sprint(key) // which says what happened
			}
		}()
		*box = key
		return stringer.String()
	}
}
