package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq/kit"
	"github.com/wakeq/wakeq/examples/internal/standin"
)

// An operator is a real manager with controller-runtime's own builder and four workers. Its reconcilers know nothing of wakeq.
type operator struct {
	*standin.Server
	client client.Client
	start  time.Time

	mu   sync.Mutex
	runs []operatorRun
	log  strings.Builder

	// behave is the reconciler, for the Service's nth run.
	behave func(ctx context.Context, service *corev1.Service, n int) (reconcile.Result, error)
}

type operatorRun struct {
	name string
	at   time.Duration
}

// An errand is a story of an operator, which returns a cell for each of its rows.
type errand struct {
	rows []string
	play func(*operator) []string
}

var errands = []errand{
	{[]string{"A cleanup is due at 10m, and an event's run fails at 1m"}, lostCleanup},
	{[]string{"Each run writes a list back in another order: runs in an hour", "The log names the field", "A user's edit of that object waits"}, reordering},
	{[]string{"The log says why four runs came"}, explaining},
	{[]string{"An object has failed for an hour, and its fix fails once: the next try is in"}, fixed},
	{[]string{"12 objects take 5m each, and a quiet one changes: it waits", "All of their runs, in order"}, overloaded},
}

// writeOneLine plays each errand on controller-runtime's manager and on the kit's.
func writeOneLine(t *testing.T, w io.Writer) {
	log.SetLogger(logr.Discard())
	fmt.Fprint(w, "An operator changes one line of main, and sets no option.\n\tctrl.NewManager\tkit.NewManager\n")
	oneLine := func(c *rest.Config, o manager.Options) (manager.Manager, error) { return kit.NewManager(c, o) }
	for _, e := range errands {
		writeRow(w, [][]string{e.rows, e.playUnder(t, manager.New), e.playUnder(t, oneLine)})
	}
	fmt.Fprintln(w)
}

func (e errand) playUnder(t *testing.T, newManager func(*rest.Config, manager.Options) (manager.Manager, error)) (cells []string) {
	synctest.Test(t, func(t *testing.T) {
		o := &operator{Server: standin.New()}
		mgr, err := newManager(o.Connect(manager.Options{
			Metrics:    server.Options{BindAddress: "0"},
			Controller: config.Controller{SkipNameValidation: new(true), MaxConcurrentReconciles: 4},
			Logger:     funcr.NewJSON(o.logLine, funcr.Options{}),
		}))
		if err == nil {
			o.client, err = mgr.GetClient(), builder.ControllerManagedBy(mgr).For(&corev1.Service{}).Complete(o)
		}
		if err != nil {
			t.Fatal(err)
		}
		ctx, stop := context.WithCancel(t.Context())
		stopped := make(chan error)
		go func() { stopped <- mgr.Start(ctx) }()
		time.Sleep(time.Second)
		o.start = time.Now()
		cells = e.play(o)
		if stop(); <-stopped != nil {
			t.Fatal("the manager has failed")
		}
		time.Sleep(time.Minute) // for the stock queue's goroutines
	})
	return cells
}

func (o *operator) logLine(line string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.log.WriteString(line)
}

// logged returns each value that the log has for a key.
func (o *operator) logged(key string) (values []string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, m := range regexp.MustCompile(`"`+key+`":\[?"([^"]*)"`).FindAllStringSubmatch(o.log.String(), -1) {
		values = append(values, m[1])
	}
	return values
}

func (o *operator) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	o.mu.Lock()
	o.runs = append(o.runs, operatorRun{req.Name, time.Since(o.start)})
	o.mu.Unlock()
	service := &corev1.Service{}
	if err := o.client.Get(ctx, req.NamespacedName, service); err != nil {
		return reconcile.Result{}, err
	}
	return o.behave(ctx, service, len(o.timesOf(req.Name)))
}

func (o *operator) timesOf(name string) (times []time.Duration) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, r := range o.runs {
		if r.name == name {
			times = append(times, r.at)
		}
	}
	return times
}

func (o *operator) until(t time.Duration) {
	time.Sleep(t - time.Since(o.start))
	synctest.Wait()
}

// editAt edits "app", and returns how long that waits for its run.
func (o *operator) editAt(t time.Duration, ports ...int32) time.Duration {
	o.until(t)
	earlier := len(o.timesOf("app"))
	for o.Put("app", ports...); len(o.timesOf("app")) == earlier; {
		o.until(time.Since(o.start) + time.Second)
	}
	return o.timesOf("app")[earlier] - t
}

func lostCleanup(o *operator) []string {
	o.behave = func(_ context.Context, _ *corev1.Service, n int) (reconcile.Result, error) {
		return reconcile.Result{RequeueAfter: map[int]time.Duration{1: deadline}[n]}, map[int]error{2: errFailed}[n]
	}
	o.Put("app")
	o.editAt(time.Minute)
	if o.until(24 * time.Hour); slices.Contains(o.timesOf("app"), deadline) {
		return []string{"runs at 10m"}
	}
	return []string{"never runs"}
}

func reordering(o *operator) []string {
	o.behave = func(ctx context.Context, service *corev1.Service, _ int) (reconcile.Result, error) {
		if time.Since(o.start) >= time.Hour {
			return reconcile.Result{}, nil
		}
		time.Sleep(200 * time.Millisecond)
		slices.Reverse(service.Spec.Ports)
		return reconcile.Result{}, o.client.Update(ctx, service)
	}
	o.Put("app", 80, 443)
	o.until(time.Hour)
	runs, fields := len(o.timesOf("app")), strings.Join(o.logged("fields"), " ")
	// By then stock's last run has ended, and an echo of the kit's is still waiting.
	return []string{fmt.Sprint(runs), cmp.Or(fields, "no"), short(o.editAt(time.Hour+time.Second, 8080))}
}

func explaining(o *operator) []string {
	o.behave = func(ctx context.Context, service *corev1.Service, n int) (reconcile.Result, error) {
		log.FromContext(ctx).Info("Reconciling")
		if n == 1 {
			return reconcile.Result{}, o.client.Update(ctx, service)
		}
		return reconcile.Result{RequeueAfter: map[int]time.Duration{3: time.Minute}[n]}, nil
	}
	o.Put("app")
	o.editAt(time.Minute)
	o.until(time.Hour)
	return []string{cmp.Or(strings.Join(o.logged("wakeqReason"), ", "), "no")}
}

func fixed(o *operator) []string {
	o.behave = func(context.Context, *corev1.Service, int) (reconcile.Result, error) {
		if time.Since(o.start) <= time.Hour {
			return reconcile.Result{}, errFailed
		}
		return reconcile.Result{}, nil
	}
	o.Put("app")
	o.editAt(time.Hour)
	o.until(2 * time.Hour)
	return []string{short(slices.Max(o.timesOf("app")) - time.Hour)}
}

func overloaded(o *operator) []string {
	o.behave = func(_ context.Context, service *corev1.Service, n int) (reconcile.Result, error) {
		if service.Name == "app" {
			return reconcile.Result{RequeueAfter: map[int]time.Duration{1: time.Hour, 2: time.Hour}[n]}, nil
		}
		time.Sleep(5 * time.Minute)
		return reconcile.Result{}, nil
	}
	o.Put("app")
	for i, name := range strings.Split("abcdefghijkl", "") {
		o.until(time.Duration(i+1) * time.Second)
		o.Put(name)
	}
	wait := o.editAt(13 * time.Second)
	o.until(30 * time.Minute)
	o.mu.Lock()
	defer o.mu.Unlock()
	var order []string
	for _, r := range o.runs[1:] {
		order = append(order, r.name)
	}
	return []string{short(wait), strings.Join(order, " ")}
}
