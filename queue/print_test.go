package queue_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/wakeq/wakeq/queue"
)

func printedReason(names ...string) queue.Reason {
	q := queue.New(queue.Config[int]{})
	for _, name := range names {
		q.Trigger(name).Add(0)
	}
	return q.Explain(0).Pending
}

// onlyV keeps the attribute "v" of a log record.
var onlyV = &slog.HandlerOptions{ReplaceAttr: func(groups []string, a slog.Attr) slog.Attr {
	if len(groups) == 0 && a.Key != "v" {
		return slog.Attr{}
	}
	return a
}}

func TestValuesPrintWellWithFmtSlogAndJSON(t *testing.T) {
	at := time.Date(2030, 1, 1, 0, 15, 0, 0, time.UTC)
	both := printedReason("resync", "add")
	for _, c := range []struct {
		value           any
		text, log, json string
	}{
		{queue.Dirty, `Dirty`, `v=Dirty`, `"Dirty"`},
		{queue.State(9), `State(9)`, `v=State(9)`, `"State(9)"`},
		{queue.Replace, `Replace`, `v=Replace`, `"Replace"`},
		{both, `add+resync`, `v=add+resync`, `["add","resync"]`},
		{queue.Reason{}, ``, `v=""`, `[]`},
		{
			queue.Status{}, `{state=Idle}`, `v.state=Idle`,
			`{"state":"Idle","pending":[],"timers":[],"failures":0,"hot":false}`,
		},
		{
			queue.Status{State: queue.Held, Pending: both, Gate: "hold", NotBefore: at, Failures: 2, Hot: true},
			`{state=Held pending=add+resync gate=hold notBefore=2030-01-01T00:15:00Z failures=2 hot=true}`,
			`v.state=Held v.pending=add+resync v.gate=hold v.notBefore=2030-01-01T00:15:00.000Z v.failures=2 v.hot=true`,
			`{"state":"Held","pending":["add","resync"],"timers":[],"gate":"hold","notBefore":"2030-01-01T00:15:00Z","failures":2,"hot":true}`,
		},
		{
			queue.Status{State: queue.Waiting, Timers: []queue.Timer{{Trigger: "a b", When: at, Period: time.Minute}}},
			`{state=Waiting timers=[{trigger="a b" when=2030-01-01T00:15:00Z period=1m0s}]}`,
			`v.state=Waiting v.timers="[{trigger=\"a b\" when=2030-01-01T00:15:00Z period=1m0s}]"`,
			`{"state":"Waiting","pending":[],"timers":[{"trigger":"a b","when":"2030-01-01T00:15:00Z","period":"1m0s"}],"failures":0,"hot":false}`,
		},
		{
			queue.Work[string]{Key: "default/web", Reason: both, Priority: -1},
			`{key=default/web reason=add+resync priority=-1}`, `v.key=default/web v.reason=add+resync v.priority=-1`,
			`{"key":"default/web","reason":["add","resync"],"priority":-1,"hot":false}`,
		},
		{
			queue.Work[complex64]{}, `{key=(0+0i)}`, `v.key=(0+0i)`, // JSON has no such number
			`{"key":"(0+0i)","reason":[],"priority":0,"hot":false}`,
		},
		{
			queue.Sample[int]{Transition: queue.Transition[int]{Key: 7, From: queue.Running, At: at}, Ran: time.Second},
			`{key=7 from=Running to=Idle at=2030-01-01T00:15:00Z ran=1s}`,
			`v.key=7 v.from=Running v.to=Idle v.at=2030-01-01T00:15:00.000Z v.ran=1s`,
			`{"key":"7","from":"Running","to":"Idle","priority":0,"at":"2030-01-01T00:15:00Z","fromPriority":0,` +
				`"reason":[],"hot":false,"waited":"0s","fired":false,"late":"0s","ran":"1s"}`,
		},
		{
			queue.Sample[int]{Err: errFailed, Transition: queue.Transition[int]{At: at}}, `{key=0 from=Idle to=Idle at=2030-01-01T00:15:00Z}`,
			`v.key=0 v.from=Idle v.to=Idle v.at=2030-01-01T00:15:00.000Z`,
			`{"key":"0","from":"Idle","to":"Idle","priority":0,"at":"2030-01-01T00:15:00Z","fromPriority":0,` +
				`"reason":[],"hot":false,"waited":"0s","fired":false,"late":"0s","ran":"0s"}`,
		},
		{
			queue.Status{State: queue.Ready, Group: "a"}, `{state=Ready}`, `v.state=Ready`,
			`{"state":"Ready","pending":[],"timers":[],"failures":0,"hot":false}`,
		},
		{
			queue.Status{State: queue.Ready, Group: "a b", Blocked: "pause"}, `{state=Ready group="a b" blocked=pause}`,
			`v.state=Ready v.group="a b" v.blocked=pause`,
			`{"state":"Ready","pending":[],"timers":[],"failures":0,"hot":false,"group":"a b","blocked":"pause"}`,
		},
		{
			queue.GroupStatus{Ready: 3, Blocked: "group-pause", PausedUntil: at}, `{ready=3 blocked=group-pause pausedUntil=2030-01-01T00:15:00Z}`,
			`v.ready=3 v.blocked=group-pause v.pausedUntil=2030-01-01T00:15:00.000Z`,
			`{"ready":3,"blocked":"group-pause","pausedUntil":"2030-01-01T00:15:00Z"}`,
		},
		{
			queue.Stats{Waiting: 120, Ready: 3}, `{waiting=120 ready=3}`, `v.waiting=120 v.ready=3`,
			`{"waiting":120,"held":0,"ready":3,"running":0,"dirty":0,"onHold":0,"debounced":0,"throttled":0,"backingOff":0,"hot":0}`,
		},
	} {
		if got := fmt.Sprint(c.value); got != c.text {
			t.Errorf("fmt:\ngot  %s\nwant %s", got, c.text)
		}
		var log bytes.Buffer
		slog.New(slog.NewTextHandler(&log, onlyV)).Info("", "v", c.value)
		if got := strings.TrimSpace(log.String()); got != c.log {
			t.Errorf("slog:\ngot  %s\nwant %s", got, c.log)
		}
		if got, err := json.Marshal(c.value); err != nil || string(got) != c.json {
			t.Errorf("JSON:\ngot  %s, %v\nwant %s", got, err, c.json)
		}
	}
}

func TestJSONHasEveryFieldOfEveryStruct(t *testing.T) {
	for _, value := range []any{
		queue.Timer{Period: 1}, queue.Status{Gate: "hold", Group: "a", Blocked: "pause", Slow: true, Suspect: true},
		queue.Stats{Paused: true, Blocked: 1, Slow: 1, SlowRuns: 1},
		queue.GroupStatus{Ready: 1, Running: 1, Limit: 1, Blocked: "group-pause", PausedUntil: time.Now(), Slow: 1, Suspect: true},
		queue.Work[int]{}, queue.Transition[int]{}, queue.Sample[int]{},
	} {
		var members map[string]json.RawMessage
		if text, _ := json.Marshal(value); json.Unmarshal(text, &members) != nil {
			t.Fatalf("%T is %s", value, text)
		}
		for _, f := range reflect.VisibleFields(reflect.TypeOf(value)) {
			if name := strings.ToLower(f.Name[:1]) + f.Name[1:]; f.IsExported() && !f.Anonymous && (members[name] == nil) != (name == "err") {
				t.Errorf("%T is wrong about %q", value, name)
			}
		}
	}
}

func TestAKeyOrANameCannotForgeAFieldOrALine(t *testing.T) {
	for _, text := range []string{"a hot=true", "a\nERROR", "}", `"`, `\`, "\x1b[2J", "\u202eabc", "\u2028"} {
		w := queue.Work[string]{Key: text, Reason: printedReason(text)}
		if got, want := w.String(), fmt.Sprintf("{key=%q reason=%[1]q}", text); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		var log bytes.Buffer
		slog.New(slog.NewJSONHandler(&log, onlyV)).Info("", "v", w)
		var record struct{ V map[string]any }
		if err := json.Unmarshal(log.Bytes(), &record); err != nil {
			t.Fatal(err)
		}
		if want := map[string]any{"key": text, "reason": []any{text}}; !reflect.DeepEqual(record.V, want) {
			t.Errorf("logged %s", &log)
		}
	}
}

func TestATriggerPrintsAsItsName(t *testing.T) {
	resync := queue.New(queue.Config[int]{}).Trigger("resync").WithPriority(3)
	if got := fmt.Sprintf("%q %q", resync, queue.Trigger[int]{}); got != `"resync" ""` {
		t.Errorf("got %s", got)
	}
}

func ExampleWork_String() {
	q := queue.New(queue.Config[string]{})
	q.Add("default/web")
	q.Trigger("resync").After("default/web", 0, queue.Earliest)
	w, _ := q.Next(context.Background())

	fmt.Println(w)
	_ = json.NewEncoder(os.Stdout).Encode(w)
	// Output:
	// {key=default/web reason=add+resync}
	// {"key":"default/web","reason":["add","resync"],"priority":0,"hot":false}
}
