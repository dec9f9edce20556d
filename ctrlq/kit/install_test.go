package kit_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/wakeq/wakeq/ctrlq/kit"
)

// byToken is a filter that lets in whoever has the token.
func byToken(*rest.Config, *http.Client) (server.Filter, error) {
	return func(_ logr.Logger, next http.Handler) (http.Handler, error) {
		return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			if req.Header.Get("Authorization") != "token" {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			next.ServeHTTP(w, req)
		}), nil
	}, nil
}

// servePage starts controller-runtime's own metrics server, and returns a function that asks it for the page from an address.
func servePage(t *testing.T, r route, metrics server.Options, with ...kit.PageOption) (get func(from string, header http.Header) (int, string)) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	metrics.BindAddress = free.Addr().String()
	free.Close()
	mgr, err := r.newManager(manager.Options{Metrics: metrics, Logger: logr.Discard()})
	if err == nil {
		err = kit.Install(hiding{mgr}, with...)
	}
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan error, 1)
	go func() { stopped <- mgr.Start(ctx) }()
	t.Cleanup(func() {
		cancel()
		<-stopped
	})
	if err := wait.PollUntilContextTimeout(ctx, 5*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		conn, err := net.Dial("tcp", metrics.BindAddress)
		return err == nil && conn.Close() == nil, nil
	}); err != nil {
		t.Fatal(err)
	}
	return func(from string, header http.Header) (int, string) {
		dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(from)}}
		req, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+metrics.BindAddress+"/debug/wakeq/", nil)
		req.Header = header
		resp, err := (&http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true}).RoundTrip(req)
		if errors.Is(err, syscall.EADDRNOTAVAIL) {
			t.Skip("this machine has no loopback address", from)
		} else if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		body, _ := io.ReadAll(resp.Body)
		return resp.StatusCode, string(body)
	}
}

func TestThePageAnswersOnlyItsOwnHostUnlessAFilterOrAnOptionOpensIt(t *testing.T) {
	const local, sidecar = "127.0.0.1", "127.0.0.6"
	claims := http.Header{
		"Authorization": {"token"}, "X-Forwarded-For": {local}, "X-Real-Ip": {local}, "Forwarded": {"for=" + local},
		"X-Forwarded-Host": {"localhost"}, "X-Envoy-External-Address": {local},
	}
	for _, r := range onRoutes {
		t.Run(r.name, func(t *testing.T) {
			plain := servePage(t, r, server.Options{})
			filtered, open := servePage(t, r, server.Options{FilterProvider: byToken}), servePage(t, r, server.Options{}, kit.WithOpenPage())
			for name, c := range map[string]struct {
				get    func(string, http.Header) (int, string)
				from   string
				header http.Header
				want   int
			}{
				"its own host":                  {plain, local, http.Header{}, http.StatusOK},
				"another":                       {plain, sidecar, claims, http.StatusForbidden},
				"another that passes a filter":  {filtered, sidecar, claims, http.StatusOK},
				"one that the filter refuses":   {filtered, local, http.Header{}, http.StatusUnauthorized},
				"another, with the page opened": {open, sidecar, http.Header{}, http.StatusOK},
			} {
				if status, body := c.get(c.from, c.header); status != c.want || status == http.StatusForbidden && !strings.Contains(body, "kubectl port-forward") {
					t.Errorf("%s gets %d: %.200s", name, status, body)
				}
			}
		})
	}
}
