package kit

import "testing"

// AsIfChanged makes the kit take controller-runtime for a version in which it cannot reach these, until the test ends.
func AsIfChanged(t *testing.T, controllers, watches error) {
	actual := probe
	probe = func() finding { return finding{controllers, watches} }
	t.Cleanup(func() { probe = actual })
}
