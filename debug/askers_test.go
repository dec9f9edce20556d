package debug

import (
	"runtime"
	"strings"
	"testing"
)

func TestTheHandlerIsPickedFromAStack(t *testing.T) {
	const informer = " k8s.io/client-go/tools/cache.ResourceEventHandlerFuncs.OnUpdate runtime.goexit"
	for stack, want := range map[string]string{
		"a.b/util.kick a.b/app.owner a.b/app.New.func5" + informer:                         "app.New.func5",
		"a.b/util.EnqueueAfter a.b/app.New.func2.1 a.b/app.(*C).pause a.b/app.(*C).sync":   "app.(*C).pause",
		"a.b/queues.(*Queue).sync a.b/queues.worker":                                       "queues.(*Queue).sync",
		"a.b/app.enqueue a.b/app.Run.func1 k8s.io/apimachinery/pkg/util/wait.Until main.f": "app.Run.func1",
		"a.b/app.enqueue a.b/app.New.func1 a.b/app.Run.func1 runtime.goexit":               "app.New.func1",
		"runtime.goexit": "runtime.goexit",
	} {
		var frames []runtime.Frame
		for function := range strings.FieldsSeq(stack) {
			frames = append(frames, runtime.Frame{Function: function})
		}
		if got := askerOf(frames).Name(); got != want {
			t.Errorf("%s: got %s, want %s", stack, got, want)
		}
	}
}
