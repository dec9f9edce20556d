package workqueue

import (
	"reflect"
	"testing"
)

func TestAFieldThatHasGoneOrChangedIsNotBorrowed(t *testing.T) {
	type counts struct {
		adds  CounterMetric
		unset CounterMetric
		other any
		plain int
	}
	c := counts{adds: one{}, unset: nil, other: "text", plain: 1}
	for name, want := range map[string]bool{"adds": true, "unset": false, "other": false, "plain": false, "gone": false} {
		var metric CounterMetric
		if got := borrow(&metric, reflect.ValueOf(&c), name); got != want {
			t.Errorf("%s: borrowed is %t", name, got)
		}
	}
	for _, from := range []any{nil, c, new(int), (*counts)(nil)} {
		if borrow(new(CounterMetric), reflect.ValueOf(from), "adds") {
			t.Errorf("borrowed from %T", from)
		}
	}
}

type one struct{}

func (one) Inc() {}
