package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// writesEach is how many steps of progress each object makes. Each is the next one's event, so the kit compares content.
const writesEach = 10

// An echoServer is the transport of a real client. It answers each write with what was written, at a new version, and
// tells its one watch of that. It decodes nothing, so nearly all the time that is counted is the operator's.
type echoServer struct {
	list    []byte
	events  *io.PipeWriter
	watch   *io.PipeReader
	version atomic.Int64
}

func (s *echoServer) RoundTrip(req *http.Request) (*http.Response, error) {
	resp := &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(bytes.NewReader(s.list))}
	switch query := req.URL.Query(); {
	case query.Has("sendInitialEvents"):
		resp.StatusCode = http.StatusBadRequest
	case query.Has("watch"):
		resp.Body = s.watch
	case req.Method == http.MethodPut:
		const field = `"resourceVersion":"`
		body, _ := io.ReadAll(req.Body)
		before, after, _ := bytes.Cut(body, []byte(field))
		body = fmt.Appendf(nil, "%s%s%d%s", before, field, s.version.Add(1), after[bytes.IndexByte(after, '"'):])
		resp.Body = io.NopCloser(bytes.NewReader(body))
		_, err := fmt.Fprintf(s.events, `{"type":"MODIFIED","object":%s}`, body)
		return resp, err
	}
	return resp, nil
}

func newEchoServer(keys []reconcile.Request) *echoServer {
	list := corev1.PodList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}, ListMeta: metav1.ListMeta{ResourceVersion: "0"}}
	for _, key := range keys {
		pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, UID: types.UID(key.Name), ResourceVersion: "0"}}
		for i := range 24 { // which makes a status of 4 KB
			pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{
				Type: corev1.PodConditionType(fmt.Sprint("Part", i)), Status: "True", LastTransitionTime: metav1.Unix(1, 0), Message: strings.Repeat("x", 56),
			})
		}
		list.Items = append(list.Items, pod)
	}
	s := new(echoServer)
	s.list, _ = json.Marshal(list)
	s.watch, s.events = io.Pipe()
	return s
}

// BenchmarkWrites is a whole manager whose every run writes a status through the real client, in JSON as for a
// custom resource. It counts the process's processor time for a run, its write and that write's event.
func BenchmarkWrites(b *testing.B) {
	log.SetLogger(logr.Discard())
	for _, s := range setUps[:2] {
		run(b, "Writes", requestKey, []contender[reconcile.Request]{{name: s.name}}, func(t *trial[reconcile.Request]) {
			api := newEchoServer(t.keys)
			mgr, err := s.newManager(&rest.Config{Host: "127.0.0.1:0", Transport: api, QPS: -1, ContentConfig: rest.ContentConfig{ContentType: "application/json"}},
				manager.Options{Metrics: server.Options{BindAddress: "0"}, MapperProvider: mapperOf("Pod")})
			if err != nil {
				t.Fatal(err)
			}
			ctx, stop := context.WithCancel(t.Context())
			var finished atomic.Int64
			step := func(ctx context.Context, req reconcile.Request) (r reconcile.Result, _ error) {
				var pod corev1.Pod
				if err := mgr.GetClient().Get(ctx, req.NamespacedName, &pod); err != nil {
					return r, err
				}
				if steps, _ := strconv.Atoi(pod.Status.Message); steps < writesEach {
					pod.Status.Message = strconv.Itoa(steps + 1)
					return r, mgr.GetClient().Status().Update(ctx, &pod)
				}
				if finished.Add(1) == int64(len(t.keys)) {
					stop()
				}
				return r, nil
			}
			managers++
			err = builder.ControllerManagedBy(mgr).Named(fmt.Sprint("bench-", managers)).For(&corev1.Pod{}).
				WithOptions(controller.Options{MaxConcurrentReconciles: 8}).Complete(reconcile.Func(step))
			if err == nil {
				t.onProcessor(func() { err = mgr.Start(ctx) })
			}
			if stop(); err != nil || api.version.Load() != int64(writesEach*len(t.keys)) {
				t.Fatalf("%d writes, and the error %v", api.version.Load(), err)
			}
			t.ops += (writesEach - 1) * len(t.keys)
		})
	}
}
