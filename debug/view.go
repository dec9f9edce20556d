package debug

import (
	"time"

	"github.com/wakeq/wakeq/queue"
)

// A view is an answer. It is the JSON, and what the page is made from.
type view struct {
	Queues []summary `json:"queues,omitzero"` // only if no queue was named

	Queue   string    `json:"queue,omitzero"`
	Now     time.Time `json:"now,omitzero"` // on the queue's clock
	History int       `json:"-"`

	// One of these.
	Overview *overview `json:"overview,omitzero"`
	List     *list     `json:"list,omitzero"`

	Key *detail `json:"key,omitzero"` // also beside a list, if the search is a whole key
}

type summary struct {
	Name  string      `json:"name"`
	Stats queue.Stats `json:"stats"`
}

type overview struct {
	Stats    queue.Stats   `json:"stats"`
	Since    time.Time     `json:"since"` // Register
	Runs     []reasonCount `json:"runs"`
	Timeline []timeline    `json:"timeline"`
	Hot      []entry       `json:"hot"`
	Running  []entry       `json:"running"`
	Failing  []entry       `json:"failing"`
}

type reasonCount struct {
	Reason queue.Reason `json:"reason"` // empty for all that came after maxReasons others
	Count  int64        `json:"count"`
}

// A timeline is the armed timers of one trigger.
type timeline struct {
	Trigger string    `json:"trigger"`
	NextKey string    `json:"nextKey"`
	Next    time.Time `json:"next"`
	Spans   []span    `json:"spans"`
}

// A span counts the timers due within a time, but not within the span before.
type span struct {
	Within string `json:"within"`
	Count  int    `json:"count"`
}

type list struct {
	Matches int     `json:"matches"` // on all pages
	Keys    []entry `json:"keys"`
	Next    string  `json:"next,omitzero"` // the next page's URL, relative to this one's
}

// An entry is a row about a key.
type entry struct {
	Key          string       `json:"key"`
	Status       queue.Status `json:"status"`
	RunningSince time.Time    `json:"runningSince,omitzero"`
	HotRuns      int          `json:"hotRuns,omitzero"`
	LastRun      *run         `json:"lastRun,omitzero"`
}

type detail struct {
	entry
	Runs []run `json:"runs"` // the latest first
}

type run struct {
	Start    time.Time    `json:"start"`
	End      time.Time    `json:"end,omitzero"`
	Reason   queue.Reason `json:"reason"`
	Priority int          `json:"priority"`
	Hot      bool         `json:"hot"`
	Waited   float64      `json:"waitedSeconds"`
}
