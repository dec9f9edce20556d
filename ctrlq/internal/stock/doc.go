// Package stock has everything that ctrlq knows of controller-runtime and that its API does not
// promise: what it reads by reflection, and what it finds out by trying. Each has a test that
// fails if controller-runtime changes it. At run time such a change is an error, or a line in
// controller-runtime's log where the controller can go on.
//
// It imports controller-runtime, but not its manager, and nothing of wakeq.
package stock

import (
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/log"
)

// changed returns the error for a fact that no longer holds.
func changed(format string, args ...any) error {
	return fmt.Errorf("in this version of controller-runtime %s: upgrade ctrlq", fmt.Sprintf(format, args...))
}

// warn logs what is lost, as a fact no longer holds.
var warn = func(err error, loss string) { log.Log.WithName("wakeq").Error(err, loss) }
