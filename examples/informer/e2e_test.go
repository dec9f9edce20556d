//go:build e2e

package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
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

func TestOnARealServer(t *testing.T) {
	client, site := kubernetes.NewForConfigOrDie(cluster.Start(t).Config), observe()
	t.Run("the page names the handler of another informer's resync", func(t *testing.T) { testThePage(t, client, site) })
	t.Run("a deadline outlives the retries of a failure", func(t *testing.T) { testTheDeadline(t, client) })
}

func start(t *testing.T, client kubernetes.Interface, namespace string, lifetime, resync time.Duration) *controller {
	c, err := newController(client, namespace, lifetime, resync)
	if err != nil {
		t.Fatal(err)
	}
	var wg sync.WaitGroup
	wg.Go(func() { c.run(t.Context(), 2) })
	t.Cleanup(wg.Wait)
	return c
}

func testThePage(t *testing.T, client kubernetes.Interface, site http.Handler) {
	const namespace = "kube-public"
	for name, from := range map[string]string{"base": "", "copy": "base"} {
		cm := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{copyFrom: from}}}
		if _, err := client.CoreV1().ConfigMaps(namespace).Create(t.Context(), cm, metav1.CreateOptions{}); err != nil {
			t.Fatal(err)
		}
	}
	start(t, client, namespace, time.Hour, time.Second)
	get := func(address string) string {
		w := httptest.NewRecorder()
		site.ServeHTTP(w, httptest.NewRequest(http.MethodGet, address, nil))
		return w.Body.String()
	}
	const page = "/debug/wakeq?queue=configmaps&key=" + namespace + "/copy"
	type callers []struct{ Function string }
	var answer struct {
		Key struct {
			Runs         []struct{ Callers callers }
			TimerCallers callers
		}
	}
	cluster.Await(t, "the run of a resync", func() bool {
		return json.Unmarshal([]byte(get(page+"&format=json")), &answer) == nil && len(answer.Key.Runs) >= 2
	})
	if by := answer.Key.Runs[0].Callers; len(by) != 1 || !strings.HasSuffix(by[0].Function, ".(*controller).namespaceUpdated") {
		t.Errorf("the last run was asked for by %v", by)
	}
	if by := answer.Key.TimerCallers; len(by) != 1 || !strings.Contains(by[0].Function, ".newController.func") {
		t.Errorf("the timer was set by %v", by)
	}
	if text := get(page); !strings.Contains(text, "<b>informer.(*controller).namespaceUpdated</b> controller.go:") {
		t.Errorf("the page does not name the handler:\n%s", text)
	}
	if text := get("/metrics"); !strings.Contains(text, `wakeq_runs_total{name="configmaps",trigger="add"}`) {
		t.Errorf("the queue has no series:\n%s", text)
	}
}

func testTheDeadline(t *testing.T, client kubernetes.Interface) {
	const lifetime = 8 * time.Second
	c := start(t, client, "default", lifetime, time.Hour)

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
