package upstream

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	k8stesting "k8s.io/client-go/testing"
	"k8s.io/klog/v2"

	"github.com/wakeq/wakeq/audit"
	"github.com/wakeq/wakeq/upstream/variant"
)

const namespace = "default"

var queueKind = flag.String("queue", "client-go", "the queue that the controllers were built with: client-go, wakeq, audited or replace")

func init() {
	klog.SetLogger(logr.Discard())
	// One of the handlers sleeps by the real clock, to limit the rate of errors.
	utilruntime.ErrorHandlers = nil
}

// A stage is a cluster with no controllers. Its time starts at midnight.
type stage struct {
	*testing.T
	ctx       context.Context
	client    *fake.Clientset
	informers informers.SharedInformerFactory
	start     time.Time
	running   sync.WaitGroup
}

// play runs story in a bubble of its own.
func play[Result any](t *testing.T, story func(*stage) Result) (result Result) {
	if *queueKind == "audited" {
		variant.Audit = new(audit.Report)
	}
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		s := &stage{T: t, ctx: ctx, client: fake.NewSimpleClientset(), start: time.Now()}
		s.informers = informers.NewSharedInformerFactory(s.client, 0)
		s.client.PrependReactor("*", "*", stamp())
		defer func() {
			cancel()
			s.running.Wait()
			s.informers.Shutdown()
		}()
		result = story(s)
	})
	return result
}

// stamp fills in the metadata that an API server would, and the fake clientset does not.
func stamp() k8stesting.ReactionFunc {
	var version atomic.Int64
	return func(action k8stesting.Action) (bool, runtime.Object, error) {
		write, ok := action.(interface{ GetObject() runtime.Object })
		if !ok {
			return false, nil, nil
		}
		object, err := meta.Accessor(write.GetObject())
		if err != nil {
			return true, nil, err
		}
		object.SetResourceVersion(fmt.Sprint(version.Add(1)))
		if action.GetVerb() == "create" {
			object.SetUID(types.UID("uid-" + object.GetResourceVersion()))
			object.SetCreationTimestamp(metav1.Now())
			object.SetGeneration(1)
		}
		return false, nil, nil
	}
}

type controller interface {
	Run(ctx context.Context, workers int)
}

// run starts the informers, and then a controller that has just been made.
func (s *stage) run(c controller, err error) {
	s.check(err)
	s.informers.Start(s.ctx.Done())
	synctest.Wait()
	s.running.Go(func() { c.Run(s.ctx, 1) })
	synctest.Wait()
}

func (s *stage) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// until lets the cluster run up to a time of day.
func (s *stage) until(d time.Duration) {
	time.Sleep(time.Until(s.start.Add(d)))
	synctest.Wait()
}

// failStatusWrites makes writes to a resource's status fail between two times of day.
// Call it before run.
func (s *stage) failStatusWrites(resource string, from, to time.Duration) {
	s.client.PrependReactor("update", resource, func(action k8stesting.Action) (bool, runtime.Object, error) {
		if now := time.Since(s.start); action.GetSubresource() == "status" && from <= now && now < to {
			return true, nil, errors.New("etcdserver: request timed out")
		}
		return false, nil, nil
	})
}

// want checks a story's result against the one for its queue. The audit must change nothing.
func want(t *testing.T, what string, got any, byQueue map[string]string) {
	t.Helper()
	t.Logf("%s on %s: %v", what, *queueKind, got)
	byQueue["audited"] = byQueue["client-go"]
	if want, known := byQueue[*queueKind]; !known || fmt.Sprint(got) != want {
		t.Errorf("want %q", want)
	}
}

// wantInReport fails unless the report, if the queue is audited, has each phrase, whatever its spacing.
func wantInReport(t *testing.T, phrases ...string) {
	t.Helper()
	if variant.Audit == nil {
		return
	}
	text := variant.Audit.String()
	t.Logf("the audit of the stock queue:\n%s", text)
	for _, phrase := range phrases {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), phrase) {
			t.Errorf("the audit does not say %q", phrase)
		}
	}
}
