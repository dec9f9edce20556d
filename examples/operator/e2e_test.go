//go:build e2e

package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/wakeq/wakeq/examples/internal/cluster"
)

const page = "../../docs/controller-runtime.md"

var kinds = [...]string{"stock", "oneline", "adapter", "kit"}

func TestTheDocsSayWhatEachQueueReallyDid(t *testing.T) {
	config := cluster.Start(t, "crd.yaml").Config
	c, err := client.New(config, client.Options{Scheme: newScheme()})
	if err != nil {
		t.Fatal(err)
	}
	stories := slices.Concat(timedStories, badDayStories, backlogStories)
	told := make([][len(kinds)]string, len(stories))
	play := func(row, column int, namespace string, ready func()) {
		t.Run(stories[row].title+"/"+kinds[column], func(t *testing.T) {
			s := &stage{T: t, Client: c, rest: config, kind: kinds[column], namespace: namespace, ready: ready}
			told[row][column] = stories[row].play(s)
		})
	}

	// Not t.Parallel, which would run only as many at once as there are processors.
	together := func(from, to int) {
		var starting, playing sync.WaitGroup
		starting.Add((to - from) * len(kinds))
		for row := from; row < to; row++ {
			for column, kind := range kinds {
				namespace := createNamespace(t, c, fmt.Sprint(kind, row))
				playing.Go(func() {
					started := sync.OnceFunc(starting.Done)
					defer started()
					play(row, column, namespace, func() { started(); starting.Wait() })
				})
			}
		}
		playing.Wait()
	}
	alone := len(stories) - len(backlogStories)
	together(0, len(timedStories))
	together(len(timedStories), alone)

	namespace := createBacklog(t, c)
	for row := alone; row < len(stories); row++ {
		for column := range kinds {
			play(row, column, namespace, func() {})
		}
	}

	table := "| Story | Stock queue | `NewQueue` | Adapter | Kit |\n|---|---|---|---|---|\n"
	for row, s := range stories {
		table += fmt.Sprintf("| %s | %s |\n", s.title, strings.Join(told[row][:], " | "))
	}
	docs, err := os.ReadFile(page)
	if err != nil || !strings.Contains(string(docs), "\n\n"+table+"\n") {
		t.Errorf("%s (read error: %v) does not have the table of what happened:\n%s", page, err, table)
	}
}

func createNamespace(t *testing.T, c client.Client, name string) string {
	if err := c.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}); err != nil {
		t.Fatal(err)
	}
	return name
}

func createBacklog(t *testing.T, c client.Client) (namespace string) {
	namespace = createNamespace(t, c, "backlog")
	var g errgroup.Group
	g.SetLimit(16)
	for i := range backlog {
		meta := metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint("listed-", i)}
		g.Go(func() error { return c.Create(t.Context(), &App{ObjectMeta: meta, Spec: AppSpec{Version: "v1"}}) })
	}
	if err := g.Wait(); err != nil {
		t.Fatal(err)
	}
	return namespace
}
