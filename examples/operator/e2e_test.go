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

const page = "../../docs/comparison.md"

// A column is one way to run the operator.
type column struct {
	title, kind string
	fifo        bool
}

var (
	columns = []column{
		{"Stock queue", "stock", false}, {"`NewManager`", "manager", false}, {"With the kit's builder", "kit", false}, {"`NewQueue`", "oneline", false},
		{"Stock queue", "stock", true}, {"`NewManager`", "manager", true},
	}
	tables = [][2]int{{0, 4}, {4, 6}}
	// batches are played together: more managers at once would disturb each other's timing.
	batches = [][2]int{{0, 3}, {3, 6}}
)

// untold is the tale of a story that does not apply to a column.
const untold = "–"

func TestTheDocsSayWhatEachQueueReallyDid(t *testing.T) {
	config := cluster.Start(t, "crd.yaml").Config
	c, err := client.New(config, client.Options{Scheme: newScheme()})
	if err != nil {
		t.Fatal(err)
	}
	stories := slices.Concat(timedStories, badDayStories, loadStories, backlogStories)
	told := make([][]string, len(stories))
	for row := range told {
		told[row] = make([]string, len(columns))
	}
	play := func(row, col int, namespace string, ready func()) {
		kind, fifo := columns[col].kind, columns[col].fifo
		t.Run(stories[row].title+"/"+kind+choose(fifo, "-fifo", ""), func(t *testing.T) {
			told[row][col] = stories[row].play(&stage{T: t, Client: c, rest: config, kind: kind, fifo: fifo, namespace: namespace, ready: ready})
		})
	}

	// Not t.Parallel, which would run only as many at once as there are processors.
	together := func(from, to int, batch [2]int) {
		var starting, playing sync.WaitGroup
		starting.Add((to - from) * (batch[1] - batch[0]))
		for row := from; row < to; row++ {
			for col := batch[0]; col < batch[1]; col++ {
				namespace := createNamespace(t, c, fmt.Sprint("story-", row, "-", col))
				playing.Go(func() {
					started := sync.OnceFunc(starting.Done)
					defer started()
					play(row, col, namespace, func() { started(); starting.Wait() })
				})
			}
		}
		playing.Wait()
	}
	alone := len(stories) - len(backlogStories)
	for _, batch := range batches {
		together(0, len(timedStories), batch)
		together(len(timedStories), alone-len(loadStories), batch)
		together(alone-len(loadStories), alone, batch)
	}

	namespace := createBacklog(t, c)
	for row := alone; row < len(stories); row++ {
		for col := range columns {
			play(row, col, namespace, func() {})
		}
	}

	docs, err := os.ReadFile(page)
	for _, span := range tables {
		if table := tabulate(stories, told, span[0], span[1]); err != nil || !strings.Contains(string(docs)+"\n", "\n\n"+table+"\n") {
			t.Errorf("%s (read error: %v) does not have this table of what happened:\n%s", page, err, table)
		}
	}
}

func tabulate(stories []story, told [][]string, from, to int) string {
	var table strings.Builder
	table.WriteString("| Story |")
	for _, c := range columns[from:to] {
		fmt.Fprintf(&table, " %s |", c.title)
	}
	table.WriteString("\n|" + strings.Repeat("---|", 1+to-from) + "\n")
	for row, s := range stories {
		// The second table leaves out what the first has said.
		if cells := told[row][from:to]; from == 0 || !slices.Equal(cells, told[row][:len(cells)]) {
			fmt.Fprintf(&table, "| %s | %s |\n", s.title, strings.Join(cells, " | "))
		}
	}
	return table.String()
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
