package ctrlq

import (
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/wakeq/wakeq/ctrlq/internal/bridge"
)

// Named wraps h so that its events and delayed adds are on the trigger with this
// name, which is then in the Reason of the runs that they cause. Under the names "add",
// "retry" and "requeue", whose timers have other uses, delayed adds stay on "after".
//
// h adds straight to a's queue, past any wrapper of your own around it, so put Named
// outside a handler that rewrites keys. A controller with another queue gets h's adds
// as they are.
//
// It panics if h is nil, and on a name that [queue.Queue.Trigger] refuses.
func Named[O any, K comparable](a *Adapter[K], name string, h handler.TypedEventHandler[O, K]) handler.TypedEventHandler[O, K] {
	return bridge.Watch(a.assembly.Loop, a.assembly.Loop.Named(name), predicate.TypedFuncs[O]{}, h)
}

// Urgent wraps h so that the events that pass p run their keys at once: through every
// gate, ahead of other keys, and with name in the Reason. Other events go on as before,
// and so do the initial list, resyncs, and adds with a priority below 0. The retry or
// RequeueAfter that follows an urgent run has priority 0. If the name also has a timer,
// that is left alone, and the Reason has "add" too.
//
// predicate.GenerationChangedPredicate passes creations, edits of the spec and deletions.
// Urgent panics if p or h is nil, and on a name that [queue.Queue.Trigger] refuses.
func Urgent[O any, K comparable](a *Adapter[K], name string, p predicate.TypedPredicate[O], h handler.TypedEventHandler[O, K]) handler.TypedEventHandler[O, K] {
	if p != nil {
		p = predicate.And(p, bridge.Changes[O]())
	}
	return bridge.Watch(a.assembly.Loop, a.assembly.Loop.Urgent(name), p, h)
}
