package loop

import (
	"sync"

	"github.com/wakeq/wakeq/ctrlq/internal/shrink"
)

// tenants are the groups that the keys' objects have named.
type tenants[K comparable] struct {
	mu    sync.Mutex // is taken after any other, as the queue asks under its lock
	byKey shrink.Map[K, tenant]
}

type tenant struct {
	name string
	gone bool // its object has been deleted, but the key has runs to come
}

func (t *tenants[K]) of(key K) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	found, _ := t.byKey.Get(key)
	return found.name
}

// set reports whether the key's group has changed.
func (t *tenants[K]) set(key K, to tenant) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	old, _ := t.byKey.Get(key)
	t.byKey.Set(key, to)
	return old.name != to.name
}

func (t *tenants[K]) forgetIfGone(key K) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if found, _ := t.byKey.Get(key); found.gone {
		t.byKey.Delete(key)
	}
}

// SetTenant comes before the Hear of each event, if the Config has Tenants. A key that another
// kind's event has made Ready before its own was heard of moves to its group.
func (q *Queue[K]) SetTenant(key K, name string, e Event) {
	if q.tenants.set(key, tenant{name, e == Deleted}) {
		q.hook.Regroup(key)
	}
}
