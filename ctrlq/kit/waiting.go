package kit

import (
	"cmp"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/wakeq/wakeq/ctrlq/internal/control"
	"github.com/wakeq/wakeq/slots"
)

// WakeOn runs the key once when the object next differs from what the reconciler has read: it is
// created, updated or deleted. Pass the object as Get has left it, or with only its name and namespace
// if it was not found, and no change since the read is missed. The Reason is the object's kind.
//
// With predicates, only a difference counts that all of them pass. They compare the object as it was read with
// the cache's latest, as a creation, an update or a deletion.
//
// The wait holds until a later run of the key succeeds without asking again, or the key's own object
// is deleted. A given difference wakes the key once, so an object from outside the cache does not loop.
//
// WakeOn uses the manager's informer for the object's kind and form, and starts one as a cached Get would. Where
// the client of a [NewManager] does not cache that form, only metadata is cached, and every change counts unless the
// object is a PartialObjectMetadata. If the informer is removed the key is woken, and its next call starts another.
//
// It returns an error, and starts no informer, if the server refuses to list or watch the kind, or if the cache
// leaves the object out. It also returns one if the kind has not been listed within 10 seconds of the
// controller's first call for it, and from then on at once until it has.
func (r Run) WakeOn(object client.Object, predicates ...predicate.Predicate) error {
	return refusal("WakeOn", r.planner().WakeOn(r.ctx, object, predicates...))
}

// cachingIn returns what a manager's options tell of its cache and its client.
func cachingIn(options *manager.Options) control.Caching {
	caching := control.Caching{Client: cmp.Or(options.Client.Cache, &client.CacheOptions{})}
	if options.NewCache == nil { // which may make what it likes of the options
		caching.Cache = &options.Cache
	}
	return caching
}

// cachingOf returns nothing for a wrapper of the manager that has another cache.
func (h *home) cachingOf(mgr manager.Manager) control.Caching {
	if h.caching.Cache != nil && mgr.GetCache() != h.manager.GetCache() {
		return control.Caching{}
	}
	return h.caching
}

// Acquire reports whether the key holds a place in each of the slots, and takes them if it can. All the
// controllers of a manager share its slots, by name. If it reports false, return: the key stands in
// line, and runs with the Reason "slot" once its places have been set aside. Ask on every run.
// Keys that are slow to come for their places keep them from the next for less than a minute, and keep their turn.
//
// When a controller starts, no key of the manager gets a new place until each object of its initial list has had
// a run in which to Restore its own, or a minute has passed. A run that fails before it has asked does not count.
//
// The places are the key's until Release, Remove or a terminal error, or until its object is deleted
// or its controller stops. A new object of that name keeps those that it has asked for. A key
// leaves the line by a run that does not ask and needs no retry. In a controller that hears of no
// deletion, a holder too must ask in each run that succeeds.
//
// The errors are those of [slots.Holders.Acquire], one for a run that has ended, and the
// context's for a new place once that has ended or the controller has stopped.
func (r Run) Acquire(wanted ...slots.Slot) (bool, error) {
	held, err := r.planner().Acquire(wanted...)
	return held, refusal("Acquire", err)
}

// Restore is Acquire for an operation that is in flight already, as after a restart. It takes the places
// at once, even over their limits.
func (r Run) Restore(held ...slots.Slot) error {
	return refusal("Restore", r.planner().Restore(held...))
}

// Release gives up the key's slots, or its place in line. After the run has ended it
// gives up only those that this run has asked for, if the key still has them.
func (r Run) Release() { r.planner().Release() }

func refusal(method string, err error) error {
	if err != nil {
		return fmt.Errorf("kit: %s: %w", method, err)
	}
	return nil
}
