//go:build !light

package ctrlq_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/wakeq/wakeq/audit"
	"github.com/wakeq/wakeq/ctrlq"
)

func ExampleAudit() {
	r := reconcile.Func(func(context.Context, reconcile.Request) (reconcile.Result, error) {
		return reconcile.Result{}, nil
	})
	report := new(audit.Report)
	setup := func(mgr ctrl.Manager) error {
		if err := mgr.AddMetricsServerExtraHandler("/debug/audit", report); err != nil {
			return err
		}

		c, err := ctrl.NewControllerManagedBy(mgr).
			For(&appsv1.Deployment{}).
			Build(r) // was Complete(r)
		if err != nil {
			return err
		}
		return ctrlq.Audit(report, c)
	}
	withoutCluster(setup, &appsv1.Deployment{})
	fmt.Print(strings.Split(report.String(), "\n\n")[1])
	// Output: No deadline was lost: so far the swap gains nothing here. It would have made the same number of runs.
}

func TestAManagerKeepsItsChoiceOfQueueAndServesTheAudit(t *testing.T) {
	for want, priorities := range map[string]bool{"client-go's queue": false, "controller-runtime's priority queue": true} {
		t.Run(want, func(t *testing.T) {
			if priorities && oldest {
				t.Skip("v0.22's priority queue leaves its workers blocked at shutdown")
			}
			free := must(net.Listen("tcp", "127.0.0.1:0"))
			must(0, free.Close())
			mgr := must(ctrl.NewManager(&rest.Config{Host: "127.0.0.1:0"}, ctrl.Options{
				Metrics:    server.Options{BindAddress: free.Addr().String()},
				Controller: config.Controller{UsePriorityQueue: &priorities},
				Logger:     logr.Discard(),
			}))
			report, ran := new(audit.Report), make(chan struct{})
			must(0, mgr.AddMetricsServerExtraHandler("/debug/audit", report))
			must(0, ctrlq.Audit(report, must(ctrl.NewControllerManagedBy(mgr).Named(unique("served")).
				WatchesRawSource(source.Func(func(_ context.Context, q workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
					q.Add(reconcile.Request{})
					return nil
				})).
				Build(reconcile.Func(func(context.Context, reconcile.Request) (reconcile.Result, error) {
					close(ran)
					return reconcile.Result{}, nil
				})))))

			var wg sync.WaitGroup
			ctx, cancel := context.WithCancel(t.Context())
			defer wg.Wait()
			defer cancel()
			wg.Go(func() { must(0, mgr.Start(ctx)) })
			<-ran

			client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
			var page []byte
			// The server may start to listen after the controller has started.
			err := wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
				response, err := client.Get("http://" + free.Addr().String() + "/debug/audit")
				if err != nil {
					return false, nil
				}
				defer response.Body.Close()
				page, err = io.ReadAll(response.Body)
				return true, err
			})
			if err != nil || !strings.Contains(string(page), want) || !strings.Contains(string(page), "and 1 run.") {
				t.Errorf("error %v, and the page:\n%s", err, page)
			}
		})
	}
}
