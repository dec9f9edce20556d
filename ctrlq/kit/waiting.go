package kit

import (
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/wakeq/wakeq/slots"
)

// WakeOn runs the key once when the object next differs from what the reconciler has read: it is
// created, updated or deleted. Pass the object as Get has left it, or with only its name and namespace
// if it was not found, and no change since the read is missed. The Reason is the object's kind.
//
// The wait holds until a later run of the key succeeds without asking again, or the key's own object
// is deleted. A given difference wakes the key once, so an object from outside the cache does not loop.
//
// WakeOn uses the manager's informer for the object's kind and form, and starts one as a cached Get
// would. That caches every object of the kind, or only their metadata for a PartialObjectMetadata, and
// needs list and watch. It returns an error if the kind has not been listed within 10 seconds of the
// controller's first call for it, and from then on at once until it has.
func (r Run) WakeOn(object client.Object) error {
	return refusal("WakeOn", r.planner().WakeOn(r.ctx, object))
}

// Acquire reports whether the key holds a place in each of the slots, and takes them if it can. All the
// controllers of a manager share its slots, by name. If it reports false, return: the key stands in
// line, and runs with the Reason "slot" once its places have been set aside. Ask on every run.
//
// The places are the key's until Release, Remove or a terminal error, or until its controller stops. After
// its object's deletion they stay only if the run that follows asks for them, as a new object's may. A key
// leaves the line by a run that does not ask and needs no retry. In a controller that hears of no
// deletion, a holder too must ask in each run that succeeds.
//
// The errors are those of [slots.Holders.Acquire], and one for a run that has ended.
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
