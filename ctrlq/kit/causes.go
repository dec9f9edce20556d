package kit

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/wakeq/wakeq/ctrlq/internal/control"
)

// A Cause is an object whose event, or a WakeOn of it, has caused a run.
type Cause struct {
	Kind string
	types.NamespacedName
	// Echo is whether a run of this key has made that change itself.
	Echo bool
}

// String returns the kind and the name, as in "Secret shop/token" or "Service shop/web (echo)".
func (c Cause) String() string { return control.Cause(c).String() }

// Causes returns the objects whose events have caused the run: the key's own if it is one, and then the
// latest four others, the oldest first. After a failure it also has those of the failed run. The others
// are in the run's logger as "wakeqCauses", and on the page.
//
// They are for logs and traces. There may have been more, so never do less work on their word.
func (r Run) Causes() (causes []Cause) {
	if r.run != nil {
		for _, c := range r.run.Causes() {
			causes = append(causes, Cause(c))
		}
	}
	return causes
}

// Waited returns how long the key was due before its run began. It is 0 once the run has ended, and in Audit and Off.
func (r Run) Waited() time.Duration { return cmp.Or(r.run, control.NoRun).Waited() }

// Unchanged reports whether only initial lists and resyncs have caused the run, of whatever kinds. It is
// false while the key is failing. An object may still have changed while the
// operator was down, so compare what you depend on with what its status has recorded.
func (r Run) Unchanged() bool { return r.run != nil && r.run.Unchanged() }
