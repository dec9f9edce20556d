package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// Caching is what a manager's cache and its client were made with. Each is nil if that is not known.
type Caching struct {
	Cache  *cache.Options
	Client *client.CacheOptions
}

// bypasses reports whether o has more than metadata, and the client reads such objects from the server.
func (c Caching) bypasses(o client.Object, gvk schema.GroupVersionKind, scheme *runtime.Scheme) bool {
	if _, partial := o.(*metav1.PartialObjectMetadata); partial || c.Client == nil {
		return false
	}
	_, untyped := o.(runtime.Unstructured)
	return untyped && !c.Client.Unstructured ||
		slices.ContainsFunc(c.Client.DisableFor, func(uncached client.Object) bool { return isOf(uncached, gvk, scheme) })
}

func isOf(o client.Object, gvk schema.GroupVersionKind, scheme *runtime.Scheme) bool {
	its, err := apiutil.GVKForObject(o, scheme)
	return err == nil && its == gvk
}

// A reach is which objects of one kind a cache has.
type reach struct {
	resource   schema.GroupVersionResource
	namespaced bool
	selectors  map[string]selector // by namespace, where "" is all the others; nil if that is not known
	fromServer bool                // the cache is known to fill from the manager's server
}

// A selector's parts are nil if they leave nothing out.
type selector struct {
	labels labels.Selector
	fields fields.Selector
}

func (s selector) or(l labels.Selector, f fields.Selector) selector {
	if s.labels == nil {
		s.labels = l
	}
	if s.fields == nil {
		s.fields = f
	}
	return s
}

// reachOf fills in the options' defaults in the order in which cache.New does.
func (c Caching) reachOf(gvk schema.GroupVersionKind, src Cluster) (reach, error) {
	mapping, err := src.GetRESTMapper().RESTMapping(gvk.GroupKind(), gvk.Version)
	if err != nil {
		return reach{}, err
	}
	r := reach{resource: mapping.Resource, namespaced: mapping.Scope.Name() == meta.RESTScopeNameNamespace}
	if c.Cache == nil {
		return r, nil
	}
	var ofKind cache.ByObject
	for o, by := range c.Cache.ByObject {
		if isOf(o, gvk, src.GetScheme()) {
			ofKind = by
		}
	}
	namespaces, defaults := ofKind.Namespaces, c.Cache.DefaultNamespaces
	if namespaces == nil {
		namespaces = defaults
	}
	if len(namespaces) == 0 || !r.namespaced {
		namespaces, defaults = map[string]cache.Config{cache.AllNamespaces: {}}, nil
	}
	r.selectors, r.fromServer = map[string]selector{}, c.Cache.NewInformer == nil
	for name, own := range namespaces {
		r.selectors[name] = selector{own.LabelSelector, own.FieldSelector}.
			or(ofKind.Label, ofKind.Field).
			or(defaults[name].LabelSelector, defaults[name].FieldSelector).
			or(c.Cache.DefaultLabelSelector, c.Cache.DefaultFieldSelector)
	}
	return r, nil
}

// covers returns an error if the cache is known to leave o out. Of an object that was not found, only the name tells.
func (r *reach) covers(o client.Object) error {
	if r.namespaced && o.GetNamespace() == "" {
		return errors.New("it has no namespace, and its kind is namespaced")
	}
	s, ok := r.selectors[o.GetNamespace()]
	if !ok {
		s, ok = r.selectors[cache.AllNamespaces]
	}
	switch {
	case !ok && r.selectors != nil:
		return errors.New("the manager's cache leaves out its namespace")
	case s.labels != nil && o.GetResourceVersion() != "" && !s.labels.Matches(labels.Set(o.GetLabels())):
		return fmt.Errorf("the label selector of the manager's cache, %q, leaves it out", s.labels)
	case s.fields != nil && slices.ContainsFunc(s.fields.Requirements(), func(want fields.Requirement) bool { return fails(o, want) }):
		return fmt.Errorf("the field selector of the manager's cache, %q, leaves it out", s.fields)
	}
	return nil
}

// fails is false for a field that o does not show, as the server may derive that from others.
func fails(o client.Object, want fields.Requirement) bool {
	if o.GetResourceVersion() == "" && !strings.HasPrefix(want.Field, "metadata.") {
		return false
	}
	content, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(o) // with an error it shows no field
	value, found, _ := unstructured.NestedFieldNoCopy(content, strings.Split(want.Field, ".")...)
	return found && (fmt.Sprint(value) == want.Value) == (want.Operator == selection.NotEquals)
}

// allowed returns an error unless the server lets the manager list and watch the kind wherever its cache would.
// If that is not known, the awaited object's namespace is the one that the cache must reach.
func (r *reach) allowed(ctx context.Context, src Cluster, namespace string) error {
	config := rest.CopyConfig(src.GetConfig())
	config.QPS, config.RateLimiter = -1, nil // these are no more calls than the informers would make at once
	server, err := metadata.NewForConfigAndClient(config, src.GetHTTPClient())
	if err != nil {
		return err
	}
	selectors := r.selectors
	if selectors == nil {
		selectors = map[string]selector{namespace: {}}
	}
	for name, s := range selectors {
		options := metav1.ListOptions{}
		if s.fields != nil {
			// A role may allow only the name or the namespace that this picks.
			options.FieldSelector = s.fields.String()
			if only, _ := s.fields.RequiresExactMatch("metadata.namespace"); r.namespaced {
				name = cmp.Or(name, only)
			}
		}
		err := listAndWatch(ctx, server.Resource(r.resource).Namespace(name), options)
		refused := apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || apierrors.IsMethodNotSupported(err)
		if refused || err != nil && r.fromServer {
			return err
		}
	}
	return nil
}

func listAndWatch(ctx context.Context, objects metadata.ResourceInterface, options metav1.ListOptions) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	list, err := objects.List(ctx, metav1.ListOptions{FieldSelector: options.FieldSelector, Limit: 1})
	if err != nil {
		return err
	}
	options.ResourceVersion = list.ResourceVersion // so that it is sent no object
	w, err := objects.Watch(ctx, options)
	if err == nil {
		w.Stop()
	}
	return err
}
