package queue

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"time"
)

// String returns the name of the constant.
func (s State) String() string {
	return constant("State", uint8(s), "Idle", "Waiting", "Held", "Ready", "Running", "Dirty")
}

// MarshalText returns the name of the constant.
func (s State) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// String returns the name of the constant.
func (p Policy) String() string { return constant("Policy", uint8(p), "Earliest", "Replace") }

// MarshalText returns the name of the constant.
func (p Policy) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

func constant(kind string, n uint8, names ...string) string {
	if int(n) < len(names) {
		return names[n]
	}
	return fmt.Sprintf("%s(%d)", kind, n)
}

// String returns the trigger's name.
func (t Trigger[K]) String() string {
	if t.q == nil {
		return ""
	}
	return t.q.names[t.cause.Trigger]
}

// MarshalJSON returns the names as a sorted array.
func (r Reason) MarshalJSON() ([]byte, error) { return json.Marshal(r.Names()) }

// String returns one line, as in "{trigger=resync when=2030-01-01T00:15:00Z period=15m0s}".
func (t Timer) String() string { return t.fields().text() }

// LogValue returns a group of the fields that String shows.
func (t Timer) LogValue() slog.Value { return t.fields().group() }

// MarshalJSON returns an object with the names that String uses.
func (t Timer) MarshalJSON() ([]byte, error) { return t.fields().object() }

func (t Timer) fields() fields {
	f := fields{{slog.String("trigger", t.Trigger), true}, {slog.Time("when", t.When), true}}
	if t.Period != 0 {
		f = append(f, field{slog.Duration("period", t.Period), true})
	}
	return f
}

// String returns one line without the empty fields, as in "{state=Ready pending=add failures=2}".
func (s Status) String() string { return s.fields().text() }

// LogValue returns a group of the fields that String shows.
func (s Status) LogValue() slog.Value { return s.fields().group() }

// MarshalJSON returns an object. It has "gate" and "notBefore" only if a gate is closed,
// and "group" and "blocked" only if the key is blocked, and "slow" and "suspect" only if they are true.
func (s Status) MarshalJSON() ([]byte, error) { return s.fields().object() }

func (s Status) fields() fields {
	f := fields{
		{slog.Any("state", s.State), true},
		optional("pending", s.Pending),
		{slog.Any("timers", append([]Timer{}, s.Timers...)), len(s.Timers) > 0},
	}
	if s.Gate != "" {
		f = append(f, optional("gate", s.Gate), optional("notBefore", s.NotBefore))
	}
	f = append(f, optional("failures", s.Failures), optional("hot", s.Hot))
	if s.Blocked != "" {
		f = f.with(optional("group", s.Group), optional("blocked", s.Blocked))
	}
	return f.with(optional("slow", s.Slow), optional("suspect", s.Suspect))
}

// String returns one line without the empty fields, as in "{key=default/web reason=add+resync}".
// The key is as fmt prints it, in quotes if it could be mistaken for more than a key.
func (w Work[K]) String() string { return w.fields().text() }

// LogValue returns a group of the fields that String shows.
func (w Work[K]) LogValue() slog.Value { return w.fields().group() }

// MarshalJSON returns an object. The key is a string, as fmt prints it.
func (w Work[K]) MarshalJSON() ([]byte, error) { return w.fields().object() }

func (w Work[K]) fields() fields {
	return fields{keyField(w.Key), optional("reason", w.Reason), optional("priority", w.Priority), optional("hot", w.Hot)}
}

// String returns one line, in the manner of [Work.String].
func (t Transition[K]) String() string { return t.fields().text() }

// LogValue returns a group of the fields that String shows.
func (t Transition[K]) LogValue() slog.Value { return t.fields().group() }

// MarshalJSON returns an object. The key is a string, as fmt prints it.
func (t Transition[K]) MarshalJSON() ([]byte, error) { return t.fields().object() }

func (t Transition[K]) fields() fields {
	return fields{
		keyField(t.Key), {slog.Any("from", t.From), true}, {slog.Any("to", t.To), true},
		optional("priority", t.Priority), {slog.Time("at", t.At), true},
	}
}

// String returns one line, in the manner of [Work.String].
func (s Sample[K]) String() string { return s.fields().text() }

// LogValue returns a group of the fields that String shows.
func (s Sample[K]) LogValue() slog.Value { return s.fields().group() }

// MarshalJSON returns an object. The key is a string, as fmt prints it.
func (s Sample[K]) MarshalJSON() ([]byte, error) { return s.fields().object() }

func (s Sample[K]) fields() fields {
	return append(s.Transition.fields(),
		optional("fromPriority", s.FromPriority), optional("reason", s.Reason), optional("hot", s.Hot),
		optional("waited", s.Waited), optional("fired", s.Fired), optional("late", s.Late), optional("ran", s.Ran))
}

// String returns one line without the counts that are 0, as in "{waiting=120 ready=3}".
func (s Stats) String() string { return s.fields().text() }

// LogValue returns a group of the fields that String shows.
func (s Stats) LogValue() slog.Value { return s.fields().group() }

// MarshalJSON returns an object with every count, but "paused" and those after it only if they are not zero.
func (s Stats) MarshalJSON() ([]byte, error) { return s.fields().object() }

func (s Stats) fields() fields {
	return fields{
		optional("waiting", s.Waiting), optional("held", s.Held), optional("ready", s.Ready),
		optional("running", s.Running), optional("dirty", s.Dirty),
		optional("onHold", s.OnHold), optional("debounced", s.Debounced),
		optional("throttled", s.Throttled), optional("backingOff", s.BackingOff), optional("hot", s.Hot),
	}.with(optional("paused", s.Paused), optional("blocked", s.Blocked), optional("slow", s.Slow), optional("slowRuns", s.SlowRuns))
}

// String returns one line without the empty fields, as in "{ready=3 running=2 limit=2 blocked=group-running}".
func (s GroupStatus) String() string { return s.fields().text() }

// LogValue returns a group of the fields that String shows.
func (s GroupStatus) LogValue() slog.Value { return s.fields().group() }

// MarshalJSON returns an object with the fields that String shows.
func (s GroupStatus) MarshalJSON() ([]byte, error) { return s.fields().object() }

func (s GroupStatus) fields() fields {
	return fields{}.with(optional("ready", s.Ready), optional("running", s.Running), optional("limit", s.Limit),
		optional("blocked", s.Blocked), optional("pausedUntil", s.PausedUntil), optional("slow", s.Slow), optional("suspect", s.Suspect))
}

// fields is the one description of a struct from which all three forms are made.
type fields []field

type field struct {
	slog.Attr
	telling bool // worth a reader's time; a program gets the others too
}

func optional[T comparable](name string, value T) field {
	var zero T
	return field{slog.Any(name, value), value != zero}
}

// with appends those of more that are telling.
func (f fields) with(more ...field) fields {
	return append(f, slices.DeleteFunc(more, func(x field) bool { return !x.telling })...)
}

func keyField[K comparable](key K) field { return field{slog.String("key", fmt.Sprint(key)), true} }

func (f fields) group() slog.Value {
	var attrs []slog.Attr
	for _, x := range f {
		if x.telling {
			attrs = append(attrs, x.Attr)
		}
	}
	return slog.GroupValue(attrs...)
}

func (f fields) text() string {
	var words []string
	for _, a := range f.group().Group() {
		word := fmt.Sprint(plain(a.Value))
		if _, nested := a.Value.Any().([]Timer); !nested && misleading(word) {
			word = strconv.Quote(word)
		}
		words = append(words, a.Key+"="+word)
	}
	return "{" + strings.Join(words, " ") + "}"
}

// misleading reports whether s, unquoted, could pass for several fields or lines, or none.
func misleading(s string) bool {
	return s == "" || strings.ContainsAny(s, " ={}") || strconv.Quote(s) != `"`+s+`"`
}

func (f fields) object() ([]byte, error) {
	var members []string
	for _, x := range f {
		value, err := json.Marshal(plain(x.Value))
		if err != nil {
			return nil, err
		}
		members = append(members, `"`+x.Key+`":`+string(value))
	}
	return []byte("{" + strings.Join(members, ",") + "}"), nil
}

// plain turns times and durations into strings.
func plain(v slog.Value) any {
	switch v.Kind() {
	case slog.KindTime:
		return v.Time().Format(time.RFC3339Nano)
	case slog.KindDuration:
		return v.Duration().String()
	}
	return v.Any()
}
