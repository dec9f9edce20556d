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
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	listers "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/wakeq/wakeq/workqueue"
)

const copyFrom = "example.com/copy-from"

type controller struct {
	client  kubernetes.Interface
	factory informers.SharedInformerFactory
	lister  listers.ConfigMapLister
	queue   workqueue.TypedRateLimitingInterface[cache.ObjectName]

	lifetime time.Duration
}

func newController(client kubernetes.Interface, namespace string, lifetime time.Duration) (*controller, error) {
	factory := informers.NewSharedInformerFactoryWithOptions(client, 0, informers.WithNamespace(namespace))
	configMaps := factory.Core().V1().ConfigMaps()
	c := &controller{client: client, factory: factory, lister: configMaps.Lister(), lifetime: lifetime}
	c.queue = workqueue.NewTypedRateLimitingQueueWithConfig(
		workqueue.DefaultTypedControllerRateLimiter[cache.ObjectName](),
		workqueue.TypedRateLimitingQueueConfig[cache.ObjectName]{Name: "configmaps"})
	_, err := configMaps.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(o any) { c.changed(&corev1.ConfigMap{}, o.(*corev1.ConfigMap)) },
		UpdateFunc: func(old, o any) { c.changed(old.(*corev1.ConfigMap), o.(*corev1.ConfigMap)) },
	})
	return c, err
}

func (c *controller) changed(old, cm *corev1.ConfigMap) {
	if cm.Annotations[copyFrom] == "" {
		return
	}
	key := cache.MetaObjectToName(cm)
	c.queue.Add(key)
	if old.Annotations[copyFrom] == "" || old.UID != cm.UID {
		c.queue.AddAfter(key, c.timeLeft(cm))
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
