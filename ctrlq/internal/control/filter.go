package control

import (
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

// A filter is the predicates of one WakeOn. They are shown the whole difference from what was read, and
// not each event, so it does not matter how many changes the cache has taken in meanwhile.
type filter struct {
	read       client.Object
	predicates []predicate.Predicate
}

// passes reports whether any of the filters lets now wake a key, or there is none.
func passes(filters []filter, now client.Object) bool {
	return filters == nil || slices.ContainsFunc(filters, func(f filter) bool { return f.passes(now) })
}

// either returns filters that pass what a or b does.
func either(a, b []filter) []filter {
	if a == nil || b == nil {
		return nil
	}
	return slices.Concat(a, b)
}

func (f filter) passes(now client.Object) bool {
	all := predicate.And(f.predicates...)
	existed, exists := versionOf(f.read) != version{}, versionOf(now) != version{}
	if existed && exists && f.read.GetUID() == now.GetUID() {
		return all.Update(event.UpdateEvent{ObjectOld: f.read, ObjectNew: now})
	}
	return existed && all.Delete(event.DeleteEvent{Object: f.read}) || exists && all.Create(event.CreateEvent{Object: now})
}
