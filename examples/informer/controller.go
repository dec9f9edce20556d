package main

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	listers "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/wakeq/wakeq/workqueue"
)

const (
	copyFrom = "example.com/copy-from"
	frozen   = "example.com/frozen"
)

type controller struct {
	client     kubernetes.Interface
	factory    informers.SharedInformerFactory
	lister     listers.ConfigMapLister
	namespaces listers.NamespaceLister
	queue      workqueue.TypedRateLimitingInterface[cache.ObjectName]

	lifetime time.Duration
}

func newController(client kubernetes.Interface, namespace string, lifetime, resync time.Duration) (*controller, error) {
	factory := informers.NewSharedInformerFactoryWithOptions(client, 0, informers.WithNamespace(namespace),
		informers.WithCustomResyncConfig(map[metav1.Object]time.Duration{&corev1.Namespace{}: resync}))
	configMaps, namespaces := factory.Core().V1().ConfigMaps(), factory.Core().V1().Namespaces()
	c := &controller{client: client, factory: factory, lister: configMaps.Lister(), namespaces: namespaces.Lister(), lifetime: lifetime}
	c.queue = workqueue.NewTypedRateLimitingQueueWithConfig(
		workqueue.DefaultTypedControllerRateLimiter[cache.ObjectName](),
		workqueue.TypedRateLimitingQueueConfig[cache.ObjectName]{Name: "configmaps"})
	_, err := configMaps.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(o any) { c.changed(&corev1.ConfigMap{}, o.(*corev1.ConfigMap)) },
		UpdateFunc: func(old, o any) { c.changed(old.(*corev1.ConfigMap), o.(*corev1.ConfigMap)) },
	})
	if err != nil {
		return nil, err
	}
	_, err = namespaces.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{UpdateFunc: c.namespaceUpdated})
	return c, err
}

func (c *controller) enqueue(cm *corev1.ConfigMap) { c.queue.Add(cache.MetaObjectToName(cm)) }

// namespaceUpdated is also called at each resync of the namespaces, so that runs every copy.
func (c *controller) namespaceUpdated(_, namespace any) {
	all, _ := c.lister.ConfigMaps(namespace.(*corev1.Namespace).Name).List(labels.Everything()) // a lister's List cannot fail
	for _, cm := range all {
		if cm.Annotations[copyFrom] != "" {
			c.enqueue(cm)
		}
	}
}

func (c *controller) changed(old, cm *corev1.ConfigMap) {
	if cm.Annotations[copyFrom] == "" {
		return
	}
	c.enqueue(cm)
	if old.Annotations[copyFrom] == "" || old.UID != cm.UID {
		c.queue.AddAfter(cache.MetaObjectToName(cm), c.timeLeft(cm))
	}
}

func (c *controller) timeLeft(cm *corev1.ConfigMap) time.Duration {
	return time.Until(cm.CreationTimestamp.Add(c.lifetime))
}

// run returns when ctx has ended and the workers have stopped.
func (c *controller) run(ctx context.Context, workers int) {
	c.factory.Start(ctx.Done())
	defer c.factory.Shutdown()
	c.factory.WaitForCacheSync(ctx.Done())
	var wg sync.WaitGroup
	for range workers {
		wg.Go(func() {
			for key, shutdown := c.queue.Get(); !shutdown; key, shutdown = c.queue.Get() {
				c.process(ctx, key)
			}
		})
	}
	<-ctx.Done()
	c.queue.ShutDown()
	wg.Wait()
}

func (c *controller) process(ctx context.Context, key cache.ObjectName) {
	defer c.queue.Done(key)
	if err := c.sync(ctx, key); err != nil {
		slog.Error("Will retry", "key", key, "err", err)
		c.queue.AddRateLimited(key)
		return
	}
	c.queue.Forget(key)
}

func (c *controller) sync(ctx context.Context, key cache.ObjectName) error {
	cm, err := c.lister.ConfigMaps(key.Namespace).Get(key.Name)
	if apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return err
	}
	api, from := c.client.CoreV1().ConfigMaps(key.Namespace), cm.Annotations[copyFrom]
	if from == "" {
		return nil
	}
	if c.timeLeft(cm) <= 0 {
		return api.Delete(ctx, key.Name, *metav1.NewRVDeletionPrecondition(cm.ResourceVersion))
	}
	if namespace, err := c.namespaces.Get(key.Namespace); err != nil || namespace.Annotations[frozen] != "" {
		return err
	}
	base, err := c.lister.ConfigMaps(key.Namespace).Get(from)
	if err != nil {
		return fmt.Errorf("nothing to copy: %w", err)
	}
	if maps.Equal(cm.Data, base.Data) {
		return nil
	}
	cm = cm.DeepCopy()
	cm.Data = base.Data
	_, err = api.Update(ctx, cm, metav1.UpdateOptions{})
	return err
}
