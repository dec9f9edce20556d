//go:build e2e

package main

import (
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/wakeq/wakeq/examples/internal/cluster"
)

func TestADeadlineOutlivesTheRetriesOfAFailure(t *testing.T) {
	const lifetime = 8 * time.Second
	client := kubernetes.NewForConfigOrDie(cluster.Start(t).Config)
	c, err := newController(client, "default", lifetime)
	if err != nil {
		t.Fatal(err)
	}
	var wg sync.WaitGroup
	wg.Go(func() { c.run(t.Context(), 2) })
	t.Cleanup(wg.Wait)

	api := client.CoreV1().ConfigMaps("default")
	create := func(name string, annotations, data map[string]string) time.Time {
		cm := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: annotations}, Data: data}
		cm, err := api.Create(t.Context(), cm, metav1.CreateOptions{})
		if err != nil {
			t.Fatal(err)
		}
		return cm.CreationTimestamp.Time
	}
	get := func(name string) (*corev1.ConfigMap, error) { return api.Get(t.Context(), name, metav1.GetOptions{}) }

	due := create("copy", map[string]string{copyFrom: "base"}, nil).Add(lifetime)
	cluster.Await(t, "three failures", func() bool { return c.queue.NumRequeues(cache.NewObjectName("default", "copy")) >= 3 })

	create("base", nil, map[string]string{"colour": "green"}) // no event of "copy": only a retry can notice
	cluster.Await(t, "the copy", func() bool { cm, err := get("copy"); return err == nil && cm.Data["colour"] == "green" })

	if !cluster.Within(time.Until(due)+5*time.Second, func() bool { _, err := get("copy"); return apierrors.IsNotFound(err) }) {
		t.Fatal("the ConfigMap outlived its lifetime")
	}
	if early := time.Until(due); early > 0 {
		t.Errorf("the ConfigMap was deleted %v early", early)
	}
}
