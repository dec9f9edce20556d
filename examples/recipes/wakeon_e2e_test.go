//go:build e2e

package recipes

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq/kit"
	"github.com/wakeq/wakeq/examples/internal/cluster"
)

var wakeOnStories = map[string]func(*testing.T, *rest.Config){
	"WakeOn caches only metadata of what the client does not cache": onlyMetadata,
	"WakeOn of a forbidden kind leaves no informer":                 forbiddenKinds,
	"WakeOn of a forbidden kind under a stock manager":              forbiddenUnderStock,
	"WakeOn outlasts RemoveInformer":                                removedInformer,
	"WakeOn refuses what the cache leaves out":                      leftOut,
}

// A desk is an operator with a user and a namespace of its own, whose runs do what the test asks.
type desk struct {
	site
	admin   client.Client
	asks    chan func(kit.Run)
	created int
	woken   atomic.Int32 // the runs that a Secret has caused
	whole   atomic.Int32 // the lists and watches of whole Secrets
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func oneLine(config *rest.Config, options ctrl.Options) (ctrl.Manager, error) {
	return kit.NewManager(config, options)
}

// newDesk's manager caches the namespace name and those others, and may read ConfigMaps in each.
func newDesk(t *testing.T, config *rest.Config, newManager func(*rest.Config, ctrl.Options) (ctrl.Manager, error), options ctrl.Options, name string, others ...string) *desk {
	d := &desk{site: site{T: t, namespace: name}, asks: make(chan func(kit.Run), 1)}
	var err error
	d.admin, err = client.New(config, client.Options{})
	d.check(err)
	options.Metrics.BindAddress, options.Controller.SkipNameValidation = "0", new(true)
	options.Cache.DefaultNamespaces = map[string]cache.Config{}
	for _, namespace := range append(others, name) {
		options.Cache.DefaultNamespaces[namespace] = cache.Config{}
		d.check(d.admin.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}))
		d.allow(namespace, "configmaps", "list", "watch")
	}
	config = rest.CopyConfig(config)
	config.Impersonate.UserName = name
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if strings.HasSuffix(r.URL.Path, "/secrets") && !strings.Contains(r.Header.Get("Accept"), "as=PartialObjectMetadata") {
				d.whole.Add(1)
			}
			return next.RoundTrip(r)
		})
	})
	d.Manager, err = newManager(config, options)
	d.check(err)
	d.check(kit.ControllerManagedBy(d.Manager).For(&corev1.ConfigMap{}).Complete(d))
	d.start()
	return d
}

// Reconcile serves each ask with a key of its own.
func (d *desk) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	if run := kit.RunFrom(ctx); run.Reason.Has("Secret") {
		d.woken.Add(1)
	} else {
		(<-d.asks)(run)
	}
	return reconcile.Result{}, nil
}

// allow returns once the server lets the desk's user do that.
func (d *desk) allow(namespace, resource string, verbs ...string) {
	meta := metav1.ObjectMeta{Namespace: namespace, Name: resource + "-" + strings.Join(verbs, "-")}
	d.check(d.admin.Create(d.Context(), &rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{resource}, Verbs: verbs}}}))
	d.check(d.admin.Create(d.Context(), &rbacv1.RoleBinding{
		ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: meta.Name}, Subjects: []rbacv1.Subject{{Kind: "User", Name: d.namespace}},
	}))
	cluster.Await(d.T, "the role", func() bool {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User: d.namespace, ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: namespace, Resource: resource, Verb: verbs[0]},
		}}
		return d.admin.Create(d.Context(), review) == nil && review.Status.Allowed
	})
}

func (d *desk) wakeOn(o client.Object, predicates ...predicate.Predicate) error {
	d.Helper()
	answer := make(chan error, 1)
	d.asks <- func(run kit.Run) { answer <- run.WakeOn(o, predicates...) }
	d.created++
	d.check(d.admin.Create(d.Context(), &corev1.ConfigMap{ObjectMeta: d.meta(fmt.Sprint("key-", d.created))}))
	cluster.Await(d.T, "a run", func() bool { return len(answer) > 0 })
	return <-answer
}

func (d *desk) awaitWoken(n int32) {
	d.Helper()
	cluster.Await(d.T, fmt.Sprint(n, " keys to be woken"), func() bool { return d.woken.Load() == n })
}

func (d *desk) secret(name string) *corev1.Secret {
	s := &corev1.Secret{ObjectMeta: d.meta(name)}
	d.check(d.admin.Create(d.Context(), s))
	return s
}

func (d *desk) touch(s *corev1.Secret) {
	s.Data = map[string][]byte{"version": []byte(s.ResourceVersion)}
	d.check(d.admin.Update(d.Context(), s))
}

func onlyMetadata(t *testing.T, config *rest.Config) {
	options := ctrl.Options{Client: client.Options{Cache: &client.CacheOptions{DisableFor: []client.Object{&corev1.Secret{}}}}}
	d := newDesk(t, config, oneLine, options, "uncached")
	d.allow(d.namespace, "secrets", "list", "watch")
	token, untyped := d.secret("token"), &unstructured.Unstructured{}
	untyped.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Secret"))
	d.check(d.admin.Get(t.Context(), client.ObjectKeyFromObject(token), untyped))
	d.check(d.wakeOn(untyped))
	d.check(d.wakeOn(token, predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool { return len(e.ObjectNew.(*corev1.Secret).Data) > 0 }}))
	early := d.woken.Load()
	d.touch(token)
	if d.awaitWoken(2); early != 0 || d.whole.Load() != 0 {
		t.Errorf("%d keys were woken by no change, and whole Secrets were asked for %d times", early, d.whole.Load())
	}
}

func (d *desk) wantForbidden(o client.Object, when string) {
	d.Helper()
	if err := d.wakeOn(o); !apierrors.IsForbidden(err) || d.whole.Load() != 0 {
		d.Fatalf("%s, WakeOn says %v, and an informer has made %d calls", when, err, d.whole.Load())
	}
}

// startAnother returns once a further controller has synced, which it does only when every informer has.
func (d *desk) startAnother() {
	var ran atomic.Bool
	d.check(kit.ControllerManagedBy(d.Manager).For(&corev1.ConfigMap{}).Complete(reconcile.Func(func(context.Context, reconcile.Request) (reconcile.Result, error) {
		ran.Store(true)
		return reconcile.Result{}, nil
	})))
	cluster.Await(d.T, "a controller that starts later", ran.Load)
}

func forbiddenKinds(t *testing.T, config *rest.Config) {
	d := newDesk(t, config, oneLine, ctrl.Options{}, "forbidden", "forbidden-too")
	token := d.secret("token")
	d.wantForbidden(token, "with no role")
	d.allow(d.namespace, "secrets", "list", "watch")
	d.wantForbidden(token, "with a role in one namespace of two")
	d.allow("forbidden-too", "secrets", "list")
	d.wantForbidden(token, "with no watch in one of them")
	d.startAnother()
	d.allow("forbidden-too", "secrets", "watch")
	d.check(d.wakeOn(token))
	d.touch(token)
	d.awaitWoken(1)
}

func forbiddenUnderStock(t *testing.T, config *rest.Config) {
	d := newDesk(t, config, ctrl.NewManager, ctrl.Options{}, "stock")
	token := d.secret("token")
	d.wantForbidden(token, "with no role")
	d.startAnother()
	d.allow(d.namespace, "secrets", "list", "watch")
	d.check(d.wakeOn(token))
}

func removedInformer(t *testing.T, config *rest.Config) {
	d := newDesk(t, config, oneLine, ctrl.Options{}, "removed")
	d.allow(d.namespace, "secrets", "list", "watch")
	token := d.secret("token")
	d.check(d.wakeOn(token))
	d.check(d.wakeOn(&corev1.Secret{ObjectMeta: d.meta("missing")}))
	d.check(d.GetCache().RemoveInformer(t.Context(), &corev1.Secret{}))
	d.awaitWoken(2)
	d.check(d.wakeOn(token))
	d.touch(token)
	d.awaitWoken(3)
}

func leftOut(t *testing.T, config *rest.Config) {
	ours := labels.Set{"ours": "yes"}
	d := newDesk(t, config, oneLine, ctrl.Options{Cache: cache.Options{ByObject: map[client.Object]cache.ByObject{
		&corev1.Secret{}: {Label: ours.AsSelector(), Field: fields.ParseSelectorOrDie("type=Opaque,metadata.name!=private")},
	}}}, "selected")
	d.allow(d.namespace, "secrets", "list", "watch")
	typed := &corev1.Secret{ObjectMeta: d.meta("typed"), Type: "example.com/other"}
	typed.Labels = ours
	d.check(d.admin.Create(t.Context(), typed))
	for _, c := range []struct {
		want   string
		object client.Object
	}{
		{"label selector", d.secret("unlabelled")},
		{"field selector", typed},
		{"field selector", &corev1.Secret{ObjectMeta: d.meta("private")}},
		{"leaves out its namespace", &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "elsewhere"}}},
		{"has no namespace", &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "nowhere"}}},
	} {
		if err := d.wakeOn(c.object); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("of %s WakeOn says %v, want %q", c.object.GetName(), err, c.want)
		}
	}
	// One that is not there yet may come with the label.
	coming := &corev1.Secret{ObjectMeta: d.meta("coming")}
	d.check(d.wakeOn(coming))
	coming.Labels = ours
	d.check(d.admin.Create(t.Context(), coming))
	d.awaitWoken(1)
	d.check(d.wakeOn(coming))
}
