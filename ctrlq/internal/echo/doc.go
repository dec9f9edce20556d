// Package echo knows a run's own writes when they come back as events, and tells a loop from progress.
//
// [Transport] sees the version in the answer to each write. A [Row] has one key's versions, and says of
// each echo whether it is empty, and how long it must wait. It is told the time, and has no lock.
//
// Wherever it cannot tell, an event is another writer's or brings news, which delays nothing.
//
// It imports nothing of wakeq.
package echo
