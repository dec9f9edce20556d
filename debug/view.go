package debug

import (
	"time"

	"github.com/wakeq/wakeq/queue"
)

// A view is an answer. It is the JSON, and what the page is made from.
type view struct {
	Queues []summary `json:"queues,omitzero"` // only if no queue was named

	Reports []report `json:"reports,omitzero"` // beside Queues
	Found   []view   `json:"found,omitzero"`   // of a search of every queue: those that have a match

	Queue  string    `json:"queue,omitzero"`
	Now    time.Time `json:"now,omitzero"` // on the queue's clock
	Paused bool      `json:"paused,omitzero"`

	ShutDown bool      `json:"shutDown,omitzero"`
	Slow     *slowWork `json:"slow,omitzero"` // if the queue has Config.Slow

	History     int  `json:"-"`
	HistoryLost bool `json:"-"` // it has let some key go

	// One of these.
	Overview *overview  `json:"overview,omitzero"`
	List     *list      `json:"list,omitzero"`
	Groups   *groupList `json:"groups,omitzero"`

	Key *detail `json:"key,omitzero"` // also beside a list, if the search is a whole key

	Group *group    `json:"group,omitzero"` // beside the list of its keys
	Slots *slotList `json:"slots,omitzero"` // alone, or beside an overview or a key

	// If the key is unknown, or the search finds nothing:
	Elsewhere  []string `json:"elsewhere,omitzero"`  // the other queues that have it
	Unsearched []string `json:"unsearched,omitzero"` // those that are too large to look in
}

// slowWork is Config.Slow, and how much of its room is taken.
type slowWork struct {
	After   float64 `json:"afterSeconds"`
	Limit   int     `json:"limit"`
	Running int     `json:"running"`
}

type summary struct {
	Name   string      `json:"name"`
	Stats  queue.Stats `json:"stats"`
	Failed int         `json:"failed"` // the keys whose last run failed

	Findings []finding `json:"findings"`
	Now      time.Time `json:"now"`
}

type report struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

type overview struct {
	Stats     queue.Stats   `json:"stats"`
	Since     time.Time     `json:"since"` // Register
	Runs      []reasonCount `json:"runs"`
	Callers   []askerCount  `json:"callers"`
	Slow      []entry       `json:"slow"`
	Timeline  []timeline    `json:"timeline"`
	Hot       []entry       `json:"hot"`
	Running   []entry       `json:"running"`
	Failing   []entry       `json:"failing"`
	Busy      []entry       `json:"busy"`
	Groups    []group       `json:"groups"`
	Totals    totals        `json:"totals"`
	LastStart time.Time     `json:"lastStart,omitzero"` // of any run since Register

	Findings   []finding `json:"findings"`
	ReadySince time.Time `json:"readySince,omitzero"` // of the key that has been Ready longest
	Waits      []entry   `json:"waits"`
}

// totals are the lengths of the lists of which an overview has the first rows.
type totals struct {
	Hot           int `json:"hot"`
	Running       int `json:"running"`
	Slow          int `json:"slow"`
	Failing       int `json:"failing"`
	Busy          int `json:"busy"`
	Groups        int `json:"groups"`
	BlockedGroups int `json:"blockedGroups"`
	Waits         int `json:"waits"`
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

// paging says where a page is in its list. The URLs are relative to the page's own.
type paging struct {
	Matches  int    `json:"matches"` // on all pages
	Offset   int    `json:"offset"`  // on the pages before this one
	Previous string `json:"previous,omitzero"`
	Next     string `json:"next,omitzero"`

	First, Last int `json:"-"` // the numbers of its rows, from 1
}

type list struct {
	paging
	Keys []entry `json:"keys"`
}

type groupList struct {
	paging
	Groups []group `json:"groups"`
}

// A group is a queue.GroupStatus with its name.
type group struct {
	Name        string    `json:"name"`
	Ready       int       `json:"ready"`
	Running     int       `json:"running"`
	Limit       int       `json:"limit,omitzero"`
	Blocked     string    `json:"blocked,omitzero"`
	PausedUntil time.Time `json:"pausedUntil,omitzero"`
	ReadySince  time.Time `json:"readySince,omitzero"` // of its key that has been Ready longest
	NextToken   time.Time `json:"nextToken,omitzero"`  // if its pace blocks it, or will after its pause
	Lasting     bool      `json:"lasting,omitzero"`    // it is blocked, and that has lasted or will
	Slow        int       `json:"slow,omitzero"`       // its Ready keys that are slow or suspect
	Suspect     bool      `json:"suspect,omitzero"`
	SlowBlocked int       `json:"slowBlocked,omitzero"` // those that wait only for room for a slow run

	fullName string
}

type slotList struct {
	paging
	Slots []*slot `json:"slots"`
}

// A slot is one name of package slots, with its keys in all queues.
type slot struct {
	Name    string     `json:"name"`
	Limit   int        `json:"limit"`
	Held    int        `json:"held"`
	Waiting int        `json:"waiting"`
	Holders []claimant `json:"holders"`       // those that have held it longest
	Kept    int        `json:"kept,omitzero"` // the free places that are set aside for waiters
	KeptFor []claimant `json:"keptFor,omitzero"`
	First   *claimant  `json:"first,omitzero"` // the waiter that has waited longest
}

// A claimant is a key that holds a slot, or waits for it.
type claimant struct {
	Queue string    `json:"queue"`
	Key   string    `json:"key"`
	Since time.Time `json:"since"`
}

// A claim is a slots.Status.
type claim struct {
	Names    []string  `json:"names"`
	Held     bool      `json:"held"`
	SetAside bool      `json:"setAside,omitzero"`
	Since    time.Time `json:"since"`
}

// An entry is a row about a key.
type entry struct {
	Key          string       `json:"key"`
	Status       queue.Status `json:"status"`
	Group        string       `json:"group,omitzero"`
	Next         next         `json:"next"`
	RunningSince time.Time    `json:"runningSince,omitzero"`
	RunningFor   []string     `json:"runningFor,omitzero"`  // the Reason of the run in progress
	RunningSlow  bool         `json:"runningSlow,omitzero"` // that run counts against the limit on slow work
	HotRuns      int          `json:"hotRuns,omitzero"`
	LastRun      *run         `json:"lastRun,omitzero"`
	LastReason   queue.Reason `json:"lastReason,omitzero"` // known without a history too
	Failing      *failure     `json:"failing,omitzero"`
	Failures     int          `json:"failures,omitzero"` // Failing.Runs, or Status.Failures if that record was lost
	ReadySince   time.Time    `json:"readySince,omitzero"`
	Objects      []string     `json:"objects,omitzero"` // that it waits for
	Slots        *claim       `json:"slots,omitzero"`

	RecentRuns        int  `json:"recentRuns,omitzero"`
	RecentRunsPartial bool `json:"recentRunsPartial,omitzero"` // there may have been more

	LastTook    float64 `json:"lastTookSeconds,omitzero"` // by the last run that has ended
	Restless    *streak `json:"restless,omitzero"`
	Interrupted *streak `json:"interrupted,omitzero"`
	Loop        *Loop   `json:"loop,omitzero"`

	LastCallers    []asker `json:"lastCallers,omitzero"` // known without a history too
	PendingCallers []asker `json:"pendingCallers,omitzero"`
	TimerCallers   []asker `json:"timerCallers,omitzero"`
}

type detail struct {
	entry
	Known bool  `json:"known"`
	Runs  []run `json:"runs"` // the latest first
}

// A failure is the failed runs of a key since its last success.
type failure struct {
	Since       time.Time    `json:"since"`
	Runs        int          `json:"runs"`
	Error       string       `json:"error,omitzero"` // the latest
	FirstReason queue.Reason `json:"firstReason"`
	FirstError  string       `json:"firstError,omitzero"`
	Partial     bool         `json:"partial,omitzero"` // the limiter has counted more, so it may have begun earlier
}

type run struct {
	Start    time.Time    `json:"start"`
	End      time.Time    `json:"end,omitzero"`
	Reason   queue.Reason `json:"reason"`
	Priority int          `json:"priority"`
	Hot      bool         `json:"hot"`
	Waited   float64      `json:"waitedSeconds"`
	Outcome  string       `json:"outcome,omitzero"` // one of outcomeNames, once it has ended
	Error    string       `json:"error,omitzero"`
	Causes   []string     `json:"causes,omitzero"`
	Callers  []asker      `json:"callers,omitzero"`
}
