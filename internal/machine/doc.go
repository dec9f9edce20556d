// Package machine is the queue's state machine. It stores facts about each key:
// whether it is running, its events, its timers, their firings and its gates.
// Every mutation changes facts and then calls settle, the one function that puts
// the key where those facts say it belongs. A Ready key is then package limit's.
//
// It is pure. It has no lock, clock, channel, context or rate limiter: each call is told the
// time, and leaves what the caller must do in its [Effects]. It calls no user code but
// Config.Group and Config.Limits.Ask, and those only when it is whole.
// It imports heap and other internal packages, but not pace.
//
// Its files are:
//
//	machine, event                    find, settle, Remove and Add
//	record, store, priority, compact  how facts are stored, and their memory given back
//	timer, gate                       the rules of timers and gates
//	timeline, alarm                   when alarms ring, and what they do
//	handout, run, interrupt, slow     a run, from its start to its end
//	limits, reset, stock              the calls that go on to limit, and what only ctrlq asks for
//	owed                              what shutdown drops, and the count of it that Drain reports
//	effects, status                   what observers, waiters and Explain are told
//	warm, check                       prefetching, and the self-checks of -tags invariants
package machine
