package main

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

// An App is a service that runs on the fleet.
type App struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              AppSpec   `json:"spec"`
	Status            AppStatus `json:"status,omitzero"`
}

// AppSpec is what the user wants.
type AppSpec struct {
	Version string  `json:"version"`
	Resync  seconds `json:"resyncSeconds,omitempty"` // between polls of the fleet
	Drain   seconds `json:"drainSeconds,omitempty"`  // for the simulated fleet to drain an old version
	Retain  seconds `json:"retainSeconds,omitempty"` // from deletion to cleanup

	// DependsOn names an App of this namespace that must have rolled out before this one does.
	DependsOn string `json:"dependsOn,omitempty"`

	// Tags are the user's, in any order.
	Tags []string `json:"tags,omitempty"`

	// HoldWhileRetained keeps events from running a deleted App before its cleanup.
	HoldWhileRetained bool `json:"holdWhileRetained,omitempty"`
	// Unsorted switches a classic bug on: every run writes the endpoints in the
	// fleet's own order, which keeps changing, and so causes the next run.
	Unsorted bool `json:"unsorted,omitempty"`
}

// AppStatus is what the operator has done and seen.
type AppStatus struct {
	Version     string           `json:"version,omitempty"`
	Draining    string           `json:"draining,omitempty"` // the old version, until it is removed
	RolledOutAt metav1.MicroTime `json:"rolledOutAt,omitzero"`
	Polls       int64            `json:"polls,omitempty"`
	PolledAt    metav1.MicroTime `json:"polledAt,omitzero"`
	Endpoints   []string         `json:"endpoints,omitempty"`
}

// An AppList is a list of Apps.
type AppList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []App `json:"items"`
}

type seconds int32

func (s seconds) duration() time.Duration { return time.Duration(s) * time.Second }

func (a *App) clone() *App {
	c := *a
	c.ObjectMeta, c.Status.Endpoints = *a.DeepCopy(), slices.Clone(a.Status.Endpoints)
	c.Spec.Tags = slices.Clone(a.Spec.Tags)
	return &c
}

// DeepCopyObject implements runtime.Object.
func (a *App) DeepCopyObject() runtime.Object { return a.clone() }

// DeepCopyObject implements runtime.Object.
func (l *AppList) DeepCopyObject() runtime.Object {
	c := &AppList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for i := range l.Items {
		c.Items = append(c.Items, *l.Items[i].clone())
	}
	return c
}

func newScheme() *runtime.Scheme {
	s, version := runtime.NewScheme(), schema.GroupVersion{Group: "wakeq.example.com", Version: "v1"}
	s.AddKnownTypes(version, &App{}, &AppList{})
	metav1.AddToGroupVersion(s, version)
	utilruntime.Must(corev1.AddToScheme(s))
	return s
}
