package main

import (
	"encoding/json"
	"net/http"
	"strconv"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// An apiServer is as much of one as a controller of one Service needs: a list, one watch, and updates.
type apiServer struct {
	mu      sync.Mutex
	service corev1.Service
	version int
	changes chan corev1.Service
}

func newAPIServer(service corev1.Service) http.Handler {
	s := &apiServer{changes: make(chan corev1.Service, 1)}
	s.store(service)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/v1/services", s.get)
	mux.HandleFunc("PUT /api/v1/namespaces/{namespace}/services/{name}", s.update)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		mux.ServeHTTP(w, r)
	})
}

func (s *apiServer) store(service corev1.Service) corev1.Service {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.version++
	service.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Service"}
	service.ResourceVersion, service.Generation = strconv.Itoa(s.version), int64(s.version)
	s.service = service
	return service
}

// An error of the encoders below means that the client has gone.

func (s *apiServer) get(w http.ResponseWriter, r *http.Request) {
	switch query := r.URL.Query(); {
	case query.Has("sendInitialEvents"):
		http.Error(w, "list, and then watch", http.StatusBadRequest)
	case query.Has("watch"):
		s.watch(w, r)
	default:
		s.mu.Lock()
		defer s.mu.Unlock()
		_ = json.NewEncoder(w).Encode(corev1.ServiceList{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ServiceList"},
			ListMeta: metav1.ListMeta{ResourceVersion: s.service.ResourceVersion}, Items: []corev1.Service{s.service},
		})
	}
}

func (s *apiServer) watch(w http.ResponseWriter, r *http.Request) {
	for http.NewResponseController(w).Flush() == nil {
		select {
		case service := <-s.changes:
			_ = json.NewEncoder(w).Encode(map[string]any{"type": "MODIFIED", "object": service})
		case <-r.Context().Done():
			return
		}
	}
}

func (s *apiServer) update(w http.ResponseWriter, r *http.Request) {
	var service corev1.Service
	if err := json.NewDecoder(r.Body).Decode(&service); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	service = s.store(service)
	select {
	case s.changes <- service:
		_ = json.NewEncoder(w).Encode(service)
	case <-r.Context().Done():
	}
}
