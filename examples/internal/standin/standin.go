// Package standin is as much of an API server as a manager with one controller of Services needs: a list, one
// watch, and updates. It is the transport of a real client, so it needs no socket and runs on virtual time too.
//
// It imports controller-runtime, and nothing of wakeq.
package standin

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// Latency is how long an update takes to be answered.
const Latency = 20 * time.Millisecond

// A Server has the Services of the namespace "shop".
type Server struct {
	mu       sync.Mutex
	services map[string]corev1.Service
	version  int
	changes  chan metav1.WatchEvent
}

// New returns a Server with no Service.
func New() *Server {
	return &Server{services: map[string]corev1.Service{}, changes: make(chan metav1.WatchEvent, 1000)}
}

// Connect returns what to make a manager of the Server with.
func (s *Server) Connect(options manager.Options) (*rest.Config, manager.Options) {
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Service"), meta.RESTScopeNamespace)
	options.MapperProvider = func(*rest.Config, *http.Client) (meta.RESTMapper, error) { return mapper, nil }
	return &rest.Config{Host: "127.0.0.1:0", Transport: s, QPS: -1, ContentConfig: rest.ContentConfig{ContentType: "application/json"}}, options
}

// Put creates or edits the Service with this name.
func (s *Server) Put(name string, ports ...int32) {
	service := corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID(name)}}
	for _, port := range ports {
		service.Spec.Ports = append(service.Spec.Ports, corev1.ServicePort{Port: port})
	}
	s.store(service)
}

func (s *Server) store(service corev1.Service) corev1.Service {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.version++
	service.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Service"}
	service.ResourceVersion, service.Generation = strconv.Itoa(s.version), int64(s.version)
	e := metav1.WatchEvent{Type: "MODIFIED"}
	if _, known := s.services[service.Name]; !known {
		e.Type = "ADDED"
	}
	s.services[service.Name], e.Object.Object = service, &service
	s.changes <- e
	return service
}

// RoundTrip lists no Service. The watch then tells of every change since New.
func (s *Server) RoundTrip(req *http.Request) (*http.Response, error) {
	switch query := req.URL.Query(); {
	case req.Method == http.MethodPut:
		var service corev1.Service
		if err := json.NewDecoder(req.Body).Decode(&service); err != nil {
			return nil, err
		}
		time.Sleep(Latency)
		return answer(http.StatusOK, s.store(service))
	case query.Has("sendInitialEvents"):
		return answer(http.StatusBadRequest, "list, and then watch")
	case query.Has("watch"):
		return respond(http.StatusOK, s.watch(req.Context())), nil
	}
	return answer(http.StatusOK, corev1.ServiceList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ServiceList"}})
}

func (s *Server) watch(ctx context.Context) io.ReadCloser {
	r, w := io.Pipe()
	go func() {
		defer w.Close()
		for err := error(nil); err == nil; {
			select {
			case e := <-s.changes:
				err = json.NewEncoder(w).Encode(e)
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
	}()
	return r
}

func answer[T any](status int, body T) (*http.Response, error) {
	text, err := json.Marshal(body)
	return respond(status, io.NopCloser(bytes.NewReader(text))), err
}

func respond(status int, body io.ReadCloser) *http.Response {
	return &http.Response{StatusCode: status, Header: http.Header{"Content-Type": {"application/json"}}, Body: body}
}
