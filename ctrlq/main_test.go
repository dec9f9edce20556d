package ctrlq_test

import (
	"fmt"
	"reflect"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// oldest is whether this is controller-runtime v0.22, whose Result has no Priority.
var oldest = !reflect.ValueOf(reconcile.Result{}).FieldByName("Priority").IsValid()

var names atomic.Int32

// unique returns a name that has no series yet.
func unique(prefix string) string { return fmt.Sprint(prefix, names.Add(1)) }

// prioritized makes the assertion by which a controller finds out about priorities.
func prioritized[K comparable](q workqueue.TypedRateLimitingInterface[K]) priorityqueue.PriorityQueue[K] {
	return q.(priorityqueue.PriorityQueue[K])
}
