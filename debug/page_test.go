package debug

import (
	"fmt"
	"testing"
	"time"
)

func TestDurationsHaveAtMostTwoUnits(t *testing.T) {
	for d, want := range map[time.Duration]string{
		-time.Hour: "<1ms", 999 * time.Microsecond: "<1ms", 12345 * time.Microsecond: "12ms", 1299 * time.Millisecond: "1.2s",
		time.Minute: "1m", 61 * time.Second: "1m 1s", 3661 * time.Second: "1h 1m", 49 * time.Hour: "2d 1h", 1<<63 - 1: "106751d 23h",
	} {
		if got := length(d); got != want {
			t.Errorf("%v is %q, want %q", d, got, want)
		}
	}
}

func TestCountsAreGroupedInThrees(t *testing.T) {
	for n, want := range map[int]string{0: "0", 999: "999", 1000: "1,000", 12003045: "12,003,045"} {
		if got := grouped(n); got != want {
			t.Errorf("%d is %q, want %q", n, got, want)
		}
	}
}

type (
	stringer      struct{ n *int }
	stringerError struct{ stringer }
)

func (s stringer) String() string   { return fmt.Sprint("n=", *s.n) }
func (stringerError) Error() string { return "an error" }

func TestAKeysTextIsWhatFmtPrints(t *testing.T) {
	one := 1
	sameAsFmt(t, stringer{&one}, stringer{}) // the second panics
	sameAsFmt(t, &stringer{&one}, nil)
	sameAsFmt(t, stringerError{stringer{&one}})
	sameAsFmt[fmt.Stringer](t, time.Second, nil)
	sameAsFmt(t, struct{ a, b int }{1, 2})
}

func sameAsFmt[K comparable](t *testing.T, keys ...K) {
	t.Helper()
	format := newKeyText(nil, *new(K)).formatter()
	for _, key := range keys {
		if got, want := format(key), fmt.Sprint(key); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
