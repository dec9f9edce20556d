package kit_test

import (
	"bytes"
	"io"
	"net/http"
	"path"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/wakeq/wakeq/ctrlq/kit"
)

// An apiServer is the transport of a real client. It keeps Deployments and Secrets in a world, with their
// generations and conflicts, and takes every write for one of the whole object.
type apiServer struct {
	world
	writing      chan struct{}        // makes a write one step
	there, back  func() time.Duration // how long a request and its answer are under way
	seenProtobuf atomic.Bool
}

func taking(d time.Duration) func() time.Duration { return func() time.Duration { return d } }

// withServer runs story on a manager whose client writes to an apiServer. Without options that is the stock manager.
func withServer(t *testing.T, with []kit.Option, story func(*stage, *apiServer), tune ...func(*manager.Options)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := &stage{t: t}
		api := &apiServer{writing: make(chan struct{}, 1), there: taking(10 * time.Millisecond), back: taking(10 * time.Millisecond)}
		config, options := &rest.Config{Host: nowhere.Host, Transport: api, QPS: -1}, api.options()
		for _, change := range tune {
			change(&options)
		}
		var err error
		if with == nil {
			s.Manager, err = manager.New(config, options)
		} else {
			s.Manager, err = kit.NewManager(config, options, with...)
		}
		s.check(err)
		story(s, api)
	})
}

var oneLine = []kit.Option{}

// stored returns a copy of the object with o's kind and name, or nil.
func (w *world) stored(o client.Object) client.Object {
	c := w.of(o)
	defer w.mu.Unlock()
	if found := c.objects[client.ObjectKeyFromObject(o)]; found != nil {
		return found.DeepCopyObject().(client.Object)
	}
	return nil
}

// change is another writer's, of the Deployment with this name. It returns the version that this leaves.
func (a *apiServer) change(name string, change func(deployment)) string {
	a.writing <- struct{}{}
	defer func() { <-a.writing }()
	d := a.stored(appIn(name)).(deployment)
	change(d)
	return a.store(d, a.stored(d)).GetResourceVersion()
}

func appIn(name string) deployment {
	d := app(name)
	d.Namespace = "shop"
	return d
}

func (a *apiServer) store(o, old client.Object) client.Object {
	if old != nil {
		o.SetUID(old.GetUID())
		o.SetGeneration(old.GetGeneration())
		o.SetResourceVersion(old.GetResourceVersion())
		o.GetObjectKind().SetGroupVersionKind(old.GetObjectKind().GroupVersionKind())
		if equality.Semantic.DeepEqual(o, old) {
			return old
		}
		if d, ok := o.(deployment); ok && !equality.Semantic.DeepEqual(d.Spec, old.(deployment).Spec) {
			d.Generation++
		}
	}
	a.put(o)
	return o
}

func (a *apiServer) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Method == http.MethodGet {
		return nil, errDown // informers read the world itself
	}
	time.Sleep(a.there())
	defer time.Sleep(a.back())
	var o client.Object = secret("")
	if strings.Contains(req.URL.Path, "/deployments") {
		o = &appsv1.Deployment{}
	}
	body, _ := io.ReadAll(req.Body)
	if err := runtime.DecodeInto(scheme.Codecs.UniversalDeserializer(), body, o); err != nil {
		return nil, err
	}
	a.writing <- struct{}{}
	defer func() { <-a.writing }()
	old := a.stored(o)
	if version := o.GetResourceVersion(); old != nil && version != "" && version != old.GetResourceVersion() {
		conflict := apierrors.NewConflict(schema.GroupResource{}, o.GetName(), errDown).ErrStatus
		return a.answer(req, http.StatusConflict, &conflict)
	}
	if d, ok := o.(deployment); ok && old != nil && path.Base(req.URL.Path) == "status" {
		o = old.DeepCopyObject().(client.Object)
		o.(deployment).Status = d.Status
	} else if ok && old != nil {
		d.Status = old.(deployment).Status
	}
	return a.answer(req, http.StatusOK, a.store(o, old).DeepCopyObject())
}

func (a *apiServer) answer(req *http.Request, status int, o runtime.Object) (*http.Response, error) {
	mediaType := runtime.ContentTypeJSON
	if strings.HasPrefix(req.Header.Get("Accept"), runtime.ContentTypeProtobuf) {
		mediaType = runtime.ContentTypeProtobuf
		a.seenProtobuf.Store(true)
	}
	gvk, _ := apiutil.GVKForObject(o, scheme.Scheme)
	if status != http.StatusOK {
		gvk = schema.GroupVersionKind{Version: "v1", Kind: "Status"}
	}
	o.GetObjectKind().SetGroupVersionKind(gvk)
	format, _ := runtime.SerializerInfoForMediaType(scheme.Codecs.SupportedMediaTypes(), mediaType)
	body, err := runtime.Encode(format.Serializer, o)
	return &http.Response{StatusCode: status, Header: http.Header{"Content-Type": {mediaType}}, Body: io.NopCloser(bytes.NewReader(body))}, err
}
